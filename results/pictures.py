"""Images of cases for the pages that embed them, so that a page is one file."""

import base64
import io
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medcycle.errors import InputError

ImageReader = Callable[[Path], NDArray[np.uint8]]  # gives the whole image, in its own size


def pictures(paths: Iterable[str], read: ImageReader, side: int, quality: int) -> dict[str, str]:
    """Returns a data URI for each image that can be read here, of at most `side` pixels a side."""

    def picture(path: str) -> str | None:
        try:
            image = Image.fromarray(read(Path(path)))
        except InputError:
            return None
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
        content = io.BytesIO()
        image.save(content, "JPEG", quality=quality)
        return data_uri(content.getvalue(), "jpeg")

    wanted = [path for path in paths if path]
    with ThreadPoolExecutor(4) as pool:
        return {
            path: uri for path, uri in zip(wanted, pool.map(picture, wanted), strict=True) if uri
        }


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
