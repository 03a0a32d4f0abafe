import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from xaigate.data.layout.inventory import image_files
from xaigate.errors import BadInput

MASK = np.eye(16, dtype=np.uint8) * 255
ROWS = [["Image", "Label", "Patient ID"], ["a.1", "sick", "7"], ["b", "well", "7"], ["c.png", "sick", "8"]]
TRUTH = {"img/a.1.png": ("sick", "7"), "img/b.png": ("well", "7"), "img/c.png": ("sick", "8")}


def facts(found, *names):
    return {path: tuple(getattr(case, name) for name in names) for path, case in found.items()}


def test_split_and_class_folders_with_masks(put, cases, tmp_path):
    put("top/Train/Sick/images/1.jpg", "top/Train/well/images/1.png", "top/testing/sick/images/1.png")
    put("top/Train/Sick/infection masks/1.png", "top/Train/well/lung masks/1.png", content=MASK)
    put("top/Train/Sick/images/._1.jpg", "top/Train/Thumbs.db", "README", content="clutter")
    assert facts(cases(), "label", "split", "lesion", "organ") == {
        "top/Train/Sick/images/1.jpg": ("Sick", "train", ("top/Train/Sick/infection masks/1.png",), ()),
        "top/Train/well/images/1.png": ("well", "train", (), ("top/Train/well/lung masks/1.png",)),
        "top/testing/sick/images/1.png": ("Sick", "test", (), ()),
    }
    assert image_files([tmp_path]) == [tmp_path / path for path in cases()]


def test_masks_by_suffix(put, cases):
    put("a/x (1).png", "a/scan_tumor_1.png", "b/y.png", "b/no_extension")
    put("a/x (1)_mask.png", "a/x (1)_mask_1.png", "b/y_lung_mask.png", "b/y-roi.png", content=MASK)
    assert facts(cases(lesion_suffixes="-roi"), "lesion", "organ") == {
        "a/scan_tumor_1.png": ((), ()),
        "a/x (1).png": (("a/x (1)_mask.png", "a/x (1)_mask_1.png"), ()),
        "b/no_extension": ((), ()),
        "b/y.png": (("b/y-roi.png",), ("b/y_lung_mask.png",)),
    }


def test_a_stray_mask_does_not_go_to_another_class(put, cases):
    put("a/images/1.png", "b/images/2.png")
    put("b/masks/1.png", content=MASK)
    with pytest.raises(BadInput, match=r"(?s)b/masks/1.png.*data.unmatched=skip"):
        cases()
    assert not any(case.lesion for case in cases(unmatched="skip").values())


def test_masks_of_healthy_images_are_organs(put, cases):
    put("Normal/images/1.png", "COVID/images/2.png")
    put("Normal/masks/1.png", "COVID/masks/2.png", content=MASK)
    assert all(case.organ and not case.lesion for case in cases().values())
    assert all(case.lesion and not case.organ for case in cases(masks="lesion").values())


@pytest.mark.parametrize(
    ("files", "setting"),
    [
        (["yes/1.png", "no/2.png", "Mask-RCNN/TRAIN/1.png"], "data.exclude"),
        (["a/p1/1.png", "b/p2/2.png"], "data.class_level=1"),
        (["images_part_1/1.png", "images_part_2/2.png"], "data.table"),
        (["1.png", "2.png"], "data.label_column"),
    ],
)
def test_an_ambiguous_layout_names_the_setting(put, cases, files, setting):
    put(*files)
    with pytest.raises(BadInput, match=setting):
        cases()


def test_patient_folders(put, cases):
    put("a/p1/1.png", "b/p1/1.png")
    found = cases(class_level=1, patient_pattern=r"/(p\d+)/")
    assert facts(found, "label", "patient") == {"a/p1/1.png": ("a", "p1"), "b/p1/1.png": ("b", "p1")}


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    delimiter=st.sampled_from(",;\t"),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    start=st.sampled_from(["", "\ufeff", "Labels, as of May\n", "Export;;\n\n"]),
    cell=st.sampled_from(["{}", " {} ", '"{}"']),
    case=st.sampled_from([str.upper, str.lower]),
    order=st.permutations(range(3)),
)
def test_a_table_reads_the_same_however_it_is_saved(put, cases, delimiter, newline, start, cell, case, order):
    put(*TRUTH)
    rows = [list(map(case, ROWS[0])), *([case(name), *rest] for name, *rest in ROWS[1:]), [""] * 3]
    put("t.csv", content=start + newline.join(delimiter.join(cell.format(row[i]) for i in order) for row in rows))
    assert facts(cases(), "label", "patient") == TRUTH


def test_a_workbook_with_notes_on_its_first_sheet(put, cases, tmp_path):
    put(*TRUTH)
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet()
    for row in [["Title"], [], ROWS[0], *([name, label, float(patient)] for name, label, patient in ROWS[1:])]:
        sheet.append(row)
    workbook.save(tmp_path / "t.xlsx")
    assert facts(cases(), "label", "patient") == TRUTH


def test_numbered_files_are_not_confused_with_a_row_counter(put, cases):
    put("1.png", "2.png", "3.png")
    put("t.csv", content=",image_id,label\n1,3,a\n2,1,b\n3,2,c\n")
    assert facts(cases(), "label") == {"1.png": ("b",), "2.png": ("c",), "3.png": ("a",)}


def test_one_hot_labels_with_patients_and_subgroups_from_a_second_table(put, cases):
    put("a.png", "b.png")
    put("truth.csv", content="image,MEL,NV,UNK\na,1.0,0.0,0.0\nb,0.0,1.0,0.0\n")
    put("meta.csv", content="image,lesion_id,Sex\na,L1,f\nb,,\n")
    assert facts(cases(subgroups="sex"), "label", "patient", "subgroups") == {
        "a.png": ("MEL", "L1", ("f",)),
        "b.png": ("NV", None, ("unknown",)),
    }
    with pytest.raises(BadInput, match="subgroups are shared"):
        cases(subgroups="lesion_id")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image,X,Y\na,1,1\nb,0,1\n", r"line 2: a has several labels \(X, Y\)"),
        ("image,label\na,X|Y\nb,X\n", "several labels"),
        ("image,label\na,X\nb,\n", "b.png: no table gives it a class"),
        ("image,label\na,X\nb,Y\nc,Y\n", "line 4: there is no image 'c'"),
        ("image,label\na,X\nb,Y,Z\n", "line 3: it has 3 cells"),
        ("image,label,split\na,X,train\nb,Y,tset\n", "line 3: the split 'tset'"),
        ("image,label,class\na,X,1\nb,Y,2\n", "data.label_column"),
        ("a,X\nb,Y\n", "data.table_header"),
        ("image,label\na,é\nb,Y\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_faults_in_a_table_are_named(put, cases, table, cause):
    put("a.png", "b.png")
    put("t.csv", content=table)
    with pytest.raises(BadInput, match=cause):
        cases()


def test_tables_without_headers_that_are_named_for_their_split(put, cases):
    put("train/a.png", "test/b.png")
    put("train.txt", content="5 a.png positive cohen\n")
    put("test.txt", content="6 b.png negative rsna")
    found = cases(table="*.txt", table_header=("patient", "file", "label", "source"))
    assert facts(found, "label", "split", "patient") == {
        "train/a.png": ("positive", "train", "5"),
        "test/b.png": ("negative", "test", "6"),
    }


def test_split_lists_tell_equal_names_apart_by_their_folder(put, cases):
    put("x/1%0.png", "y/1%0.png")
    put("lists/x/trainCT.txt", "lists/y/testCT.txt", content="1%0\r\n")
    assert facts(cases(), "split") == {"x/1%0.png": ("train",), "y/1%0.png": ("test",)}


def test_classes_are_dropped_merged_and_down_sampled(put, cases):
    put(*(f"{split}/{label}/{index}.png" for split in ("train", "test") for label in "abcd" for index in range(4)))
    found = cases(drop="d", rename={"a": "ab", "B": "ab"}, max_per_class=6).values()
    assert sorted((case.label, case.split) for case in found) == sorted(
        3 * [("ab", "test"), ("ab", "train"), ("c", "test"), ("c", "train")]
    )
    with pytest.raises(BadInput, match=r"Unknown class in data.drop 'e'"):
        cases(drop="e")


def test_a_test_list_alone_leaves_the_rest_for_training(put, cases):
    put("x/1.png", "y/2.png")
    put("test.txt", content="2.png 1")
    assert facts(cases(), "split") == {"x/1.png": ("train",), "y/2.png": ("test",)}
    put("train.txt", content="")
    with pytest.raises(BadInput, match=r"train.txt is empty"):
        cases()


def test_flags_in_a_table_do_not_displace_class_folders(put, cases):
    put("sick/a.png", "well/b.png")
    put("t.csv", content="image,male,female,remark\na,1,0,x\nb,0,1,\n")
    with pytest.raises(BadInput, match=r"data.labels=folders or data.labels=table"):
        cases()
    assert [case.label for case in cases(labels="table").values()] == ["male", "female"]
    assert [case.label for case in cases(labels="folders").values()] == ["sick", "well"]
