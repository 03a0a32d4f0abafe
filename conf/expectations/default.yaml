# What a prepared set must satisfy. docs/data.md lists the columns; a failure stops the run unless its severity is `warning`.
expectations:
  - description: Every image has a class
    type: expect_column_values_to_not_be_null
    kwargs: {column: label}
  - description: There are 2 to 100 classes
    type: expect_column_unique_value_count_to_be_between
    kwargs: {column: label, min_value: 2, max_value: 100}
  - description: No image occurs twice
    type: expect_column_values_to_be_unique
    kwargs: {column: id}
  - description: Every class is in train, val and test (data.drop leaves out a class that is too small)
    type: expect_column_values_to_be_in_set
    kwargs: {column: class_splits, value_set: [3]}
  - description: No group lies in two splits
    type: expect_column_values_to_be_in_set
    kwargs: {column: group_splits, value_set: [1]}
  - description: At most 1% of the images are blank
    type: expect_column_values_to_be_between
    kwargs: {column: contrast, min_value: 1, mostly: 0.99}
  - description: Images are at least 16 pixels wide
    type: expect_column_values_to_be_between
    kwargs: {column: width, min_value: 16}
  - description: Images are at least 16 pixels high
    type: expect_column_values_to_be_between
    kwargs: {column: height, min_value: 16}
  - description: Every class has at least 20 images
    type: expect_column_values_to_be_between
    kwargs: {column: class_images, min_value: 20}
    severity: warning
  - description: No group holds more than a fifth of the images
    type: expect_column_values_to_be_between
    kwargs: {column: group_share, max_value: 0.2}
    severity: warning
