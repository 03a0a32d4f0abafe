# COVIDx CXR: train.txt, val.txt and test.txt, without headers, beside folders of the same names.
name: covidx
table: ["*.txt"]
table_header: [patient, file, label, source]
subgroups: [source]
