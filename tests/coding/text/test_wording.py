from coding.text.wording import confidence_in_percent, counted, first_lines


def test_one_image_is_no_plural():
    assert [counted(count, "image") for count in (0, 1, 1200)] == ["0 images", "1 image", "1,200 images"]


def test_a_confidence_never_looks_surer_than_it_is():
    assert list(map(confidence_in_percent, (0.004, 0.949, 0.95, 1.0))) == ["<1%", "94%", "95%", "99%"]


def test_a_long_list_ends_with_what_was_left_off():
    assert list(first_lines("x" * 20, 20, "failed")) == ["x"] * 20
    assert list(first_lines("x" * 23, 23, "failed")) == ["x"] * 20 + ["... and 3 more failed"]
