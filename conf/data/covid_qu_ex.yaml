# COVID-QU-Ex: the part with infection masks, in its official split.
name: covid_qu_ex
labels: folders
exclude: [Lung Segmentation Data]
