"""Apart from the plots, so that Matplotlib is imported only when one is drawn."""

from io import BytesIO

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """It shows in a notebook even where pyplot has never been used."""

    def _repr_png_(self) -> bytes:
        content = BytesIO()
        self.savefig(content, format="png")
        return content.getvalue()
