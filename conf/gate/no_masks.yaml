# For data without lesion or organ masks. Nothing that is left can tell a shortcut from the disease.
waive: [localisation, organ_hidden, lesion_hidden]
