"""The steps of a study: settings and input folders in, one output folder out."""
