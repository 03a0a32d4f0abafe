# COVID-19 Radiography Database: CLASS/{images,masks}, where the masks are lungs.
name: covid_radiography
labels: folders
masks: organ
exclude: ["*.metadata.xlsx"]
