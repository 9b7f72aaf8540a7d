import numpy as np

import trigrad


def test_a_comparison_is_a_page_that_fits_a_phone(open_page, tmp_path):
    name, x = "<img src=x>" + "w" * 60, np.arange(20.0)
    trigrad.compare({name: np.sqrt(x), "y": x}, steps=20).save(tmp_path / "run.html")
    page = open_page(tmp_path / "run.html", width=360)
    assert "The backends agree" in page.inner_text("dl")
    assert page.get_by_role("rowheader", name=name).count() == 1
    assert page.get_by_role("img").count() == 6
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
