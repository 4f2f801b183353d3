import pytest

from veilmine.report.patterns.labels import item_label


@pytest.mark.parametrize(
    ("item", "label"),
    [
        ("age=[-inf,39)", "age under 39"),
        ("age=[39,48)", "age 39 to under 48"),
        ("age=[65,inf)", "age 65 or more"),
        ("gain=(0,inf)", "gain over 0"),
        ("gain=(0,2.5]", "gain over 0 to 2.5"),
        ("loss=[-inf,-1]", "loss up to -1"),
        ("visits>=2", "visits 2 or more"),
        ("visits<=2", "visits up to 2"),
        ("visits=[1,3]", "visits 1 to 3"),
        ("seen=[-inf,2021-03-01)", "seen before 2021-03-01"),
        ("seen=[2021-03-01,inf)", "seen from 2021-03-01"),
        ("x=[-inf,inf)", "x any value"),
        ("income=<=50", "income=<=50"),
        ("income=>50K", "income=>50K"),
        ("size=(small,large)", "size=(small,large)"),
    ],
)
def test_bins_read_as_words_and_categories_stay(item, label):
    assert item_label(item) == label
