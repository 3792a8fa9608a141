"""Reading images, with no model."""

import io

import numpy as np
import pytest

from mlw_plugins import detect
from mlw_plugins.sources.images import BadImageError, image_folder, open_image
from tests.text_and_images.made_up import pictures

Image = pytest.importorskip("PIL.Image")
PICTURE = pictures(np.random.default_rng(0), 1)[0, :, :20]


def test_every_form_gives_the_same_pixels(tmp_path):
    Image.fromarray(PICTURE).save(path := tmp_path / "a.png")
    forms = [PICTURE / 255, PICTURE.astype(float), PICTURE.transpose(2, 0, 1), PICTURE.astype(np.uint16) * 257]
    forms += [path, str(path), path.read_bytes(), {"bytes": path.read_bytes(), "path": None}, Image.open(path)]
    assert [np.array_equal(open_image(form), PICTURE) for form in forms] == [True] * len(forms)


def test_turned_deep_and_clear_files():
    def reopened(image, **keywords):
        image.save(file := io.BytesIO(), "PNG", **keywords)
        return np.asarray(open_image(file.getvalue()))

    (exif := Image.Exif())[0x0112] = 6
    assert np.array_equal(reopened(Image.fromarray(np.rot90(PICTURE)), exif=exif), PICTURE)
    assert (reopened(Image.fromarray(np.full((4, 4), 257 * 100, np.uint16))) == 100).all()
    assert (reopened(Image.new("RGBA", (4, 4), (9, 9, 9, 0))) == 255).all()


def test_what_is_no_image(tmp_path):
    Image.new("1", (10_000, 9_000)).save(enormous := tmp_path / "enormous.png")
    Image.fromarray(PICTURE).save(whole := io.BytesIO(), "PNG")
    reasons = {
        "10,000 by 9,000 pixels": enormous,
        "damaged": whole.getvalue()[:60],
        "names no file": tmp_path / "absent.png",
        "nothing is downloaded": "http://127.0.0.1:9/a.png",
        "neither from 0 to 1": PICTURE - 128.0,
        "shape": np.zeros(9),
    }
    for reason, cell in reasons.items():
        with pytest.raises(BadImageError, match=reason):
            open_image(cell)


def test_a_folder(tmp_path):
    for name in ("dog/b.JPG", "cat/a.png", "cat/a.json", ".cache/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert image_folder(tmp_path)["image"].tolist() == [str(tmp_path / "cat/a.png"), str(tmp_path / "dog/b.JPG")]
    for name in "xyz":
        (tmp_path / f"{name}.csv").touch()
    assert image_folder(tmp_path) is None


def test_the_users_own_embedder_gets_thumbnails():
    rng = np.random.default_rng(0)
    reference, current = pictures(rng, 80), pictures(rng, 80, striped=20)
    options = {
        "preprocess": lambda images: np.sort(np.abs(np.diff(images[:, 0, :, 0] / 255))) + images[:, 1:, 0, 1] / 2550
    }
    finding = (result := detect(reference, current, **options)).findings[0]
    assert all(each.position < 20 and (each.thumbnail == current[each.position]).all() for each in finding.examples)
    assert result._repr_html_().count("<img") >= len(finding.examples) > 1
    assert finding.to_dict()["examples"][0]["thumbnail"].startswith("data:image/png;base64,")
    assert "column" not in result.summary()
    assert "base64" not in str(detect(reference, current, include_values=False, **options).to_dict())
