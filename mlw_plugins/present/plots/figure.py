"""A figure that a notebook can show although pyplot has never heard of it."""

from io import BytesIO

from matplotlib.figure import Figure


class DisplayableFigure(Figure):
    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
