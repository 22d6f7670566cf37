"""Turn a file, bytes, a PIL image or an array into upright 8-bit pixels."""

import io
import os
from functools import lru_cache
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from edgekit.runtime.errors import ImageError

Pixels: TypeAlias = NDArray[np.uint8]
ImageLike: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | Pixels

MAX_PIXELS = 80_000_000
# Pillow hands some other formats to outside programs, such as EPS to Ghostscript.
_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "GIF", "TIFF", "WEBP")
_JFIF_KEYS = {"jfif", "jfif_version", "jfif_unit", "jfif_density", "dpi"}
_DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N")


def read_pixels(image: ImageLike, channels: int, side: int) -> Pixels:
    """Return `image` as (H, W) if `channels` is 1, else as (H, W, 3).

    A JPEG may come back smaller than it is stored, but not under `side` pixels a side.
    """
    is_grey = isinstance(image, np.ndarray) and image.ndim == 2 and image.size
    if channels == 1 and is_grey and (pixels := np.asarray(image)).dtype == np.uint8:
        return pixels
    return np.asarray(decode(image, channels, side)[0])


def decode(image: ImageLike, channels: int, side: int) -> tuple[Image.Image, int]:
    """As `read_pixels`, but a PIL image, and how many times smaller it is than it is stored."""
    if isinstance(image, np.ndarray):
        image = _from_array(image)
    elif not isinstance(image, str | os.PathLike | bytes | Image.Image):
        raise ImageError(
            f"a {type(image).__name__} is not an image: "
            "pass a path, bytes, a PIL image or a uint8 array"
        )
    try:
        if isinstance(image, Image.Image):
            return _flatten(image, channels), 1
        with (
            io.BytesIO(image) if isinstance(image, bytes) else open(image, "rb") as file,
            _opened(file) as opened,
        ):
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            stored = opened.width
            opened.draft("L" if channels == 1 else "RGB", (side, side))
            shrunk = round(stored / opened.width)
            return _flatten(opened, channels), shrunk
    except Image.DecompressionBombError:
        raise ImageError(
            f"the image has over {MAX_PIXELS // 10**6} million pixels: scale it down"
        ) from None
    except (ImageError, MemoryError):
        raise
    except Exception as error:  # Pillow's readers let almost any kind out
        if reason := getattr(error, "strerror", None):
            raise ImageError(f"{reason.lower()}: check the path") from None
        raise ImageError(
            f"the image is damaged or cut off ({error}): save or copy it again"
        ) from None


def _opened(file: IO[bytes]) -> Image.Image:
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
    if not (start := file.read(12)):
        raise ImageError("the file is empty: save or copy it again")
    if start.startswith((b"\x89PNG", b"\xff\xd8", b"GIF8", b"II*\0", b"MM\0*")):
        raise OSError("its header is incomplete")
    if start[4:8] != b"ftyp" or start[8:] not in (b"heic", b"heix", b"mif1", b"msf1", b"hevc"):
        raise ImageError("the file is not an image: use PNG, JPEG, BMP, TIFF, WebP, GIF or HEIC")
    try:
        import pillow_heif
    except ImportError:
        raise ImageError("HEIC needs another library: pip install pillow-heif") from None
    file.seek(0)
    opened: Image.Image = pillow_heif.HeifImageFile(file)
    return opened


def as_png(picture: Image.Image) -> bytes:
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def grey_pixels(picture: Image.Image) -> Pixels:
    """As `np.asarray`, which takes twice as long for a small image."""
    return np.ndarray((picture.height, picture.width), np.uint8, picture.tobytes())


@lru_cache(512)
def level_table(black: int, white: int) -> bytes:
    """For `bytes.translate`: it stretches the levels between these two over the whole range."""
    levels = (np.arange(256) - black) * 255 // (white - black)
    return levels.clip(0, 255).astype(np.uint8).tobytes()


def _from_array(array: Pixels) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    is_picture = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if array.dtype != np.uint8 or not is_picture or not array.size:
        raise ImageError(
            f"a {array.dtype} array of shape {array.shape} is not an image: "
            "pass uint8 values, shaped (height, width) or (height, width, 1, 3 or 4)"
        )
    return Image.fromarray(array)


def _flatten(image: Image.Image, channels: int) -> Image.Image:
    is_plain_jpeg = image.format == "JPEG" and image.info.keys() <= _JFIF_KEYS
    if not is_plain_jpeg and image.getexif():
        image = ImageOps.exif_transpose(image)
    if image.mode in _DEEP_MODES or image.mode == "F":
        image = _to_8_bits(image)
    elif image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        image = _on_contrasting_ground(image.convert("RGBA"))
    return image.convert("L" if channels == 1 else "RGB")


def _to_8_bits(image: Image.Image) -> Image.Image:
    # Pillow's own conversion clips, and cameras fill only 10 or 12 of the 16 bits.
    values = np.nan_to_num(np.asarray(image, dtype=np.float32)).clip(min=0)
    top = float(values.max())
    full_scale = 1.0 if image.mode == "F" and top <= 1 else max(255, 2 ** int(top).bit_length() - 1)
    return Image.fromarray((values * (255 / full_scale)).round().astype(np.uint8))


def _on_contrasting_ground(image: Image.Image) -> Image.Image:
    """Fill transparency with white, or with black where all that is drawn is pale."""
    grey, alpha = np.asarray(image.convert("L")), np.asarray(image.getchannel("A"))
    drawn = grey[alpha > alpha.max() // 2]
    pale = drawn.size > 0 and drawn.min() > 160
    return Image.alpha_composite(Image.new("RGBA", image.size, "black" if pale else "white"), image)
