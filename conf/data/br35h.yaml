# Br35H. The annotation folder holds copies of images in yes/, and a split that leaks; only its outlines are used.
name: br35h
labels: folders
images: ["yes", "no"]
exclude: ["*.csv"]
annotations: [annotations_all.json]
