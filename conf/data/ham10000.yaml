# HAM10000, in its seven classes. Photographs of one lesion stay together.
name: ham10000
images: [HAM10000_images_part_*]
table: [HAM10000_metadata*]
label_column: [dx]
patient_column: [lesion_id]
subgroups: [sex, age, localization]
