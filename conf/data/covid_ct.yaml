# COVID-CT (UCSD-AI4H), in its official split, with patients from the two metadata tables.
name: covid_ct
labels: folders
table: ["*COVID-CT-MetaInfo.*"]
patient_column: [patient id]
split_lists: [Data-split/*.txt]
images: [CT_COVID, CT_NonCOVID]
