# The ISIC 2019 training set, in its eight classes. Lesion ids come from the metadata table beside the labels.
name: isic2019
table: [ISIC_2019_Training_GroundTruth.csv]
one_hot_columns: [MEL, NV, BCC, AK, BKL, DF, VASC, SCC]
patient_column: [lesion_id]
exclude: [ISIC_2019_Test*]
