# Generated scans with known lesions; they need no files.
name: phantoms
