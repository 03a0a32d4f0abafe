"""The reader study: the questionnaire of the ABELE paper (section 6), its answers and their analysis."""
