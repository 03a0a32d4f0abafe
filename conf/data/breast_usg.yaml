# BrEaST (Breast-Lesions-USG). Its four normal cases are too few to learn from: data.drop=[normal] leaves them out.
name: breast_usg
label_column: [Classification]
patient_column: [CaseID]
lesion_columns: [Mask_tumor_filename, Mask_other_filename]
