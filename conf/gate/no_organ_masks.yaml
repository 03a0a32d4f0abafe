# For data whose lesions are annotated and whose organs are not.
waive: [organ_hidden]
