"""Thorlabs ``.oct`` files, zipped or unpacked: processed dB values, or raw spectra."""

import math
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

import numpy as np

from ..errors import UserError
from ..files import PathLike
from ..image import Array, Image
from ..oct.spectra import a_scans, estimate_dispersion, even_wavenumbers
from .arrays import check_expansion, check_size, reading
from .myoct import stack_bscans

HEADER = "Header.xml"
MAX_HEADER_BYTES = 16 * 2**20

#: The spectrometers' ranges in nm, as the Winetraub lab calibrated them. They give the depth step
#: of raw spectra whose header has none.
BANDS_NM = {"ganymed": (796.23, 1010.02), "telesto": (1208.69, 1372.50)}

Attributes = Mapping[str, str]


def is_thorlabs_folder(path: PathLike) -> bool:
    return (Path(path) / HEADER).is_file()


def read_thorlabs(
    path: PathLike, *, dispersion: float | None = None, refractive_index: float | None = None
) -> Image:
    """A B-scan (YX) or volume (ZYX) in dB.

    Raw spectra are reconstructed with `dispersion` (see `oct.spectra.a_scans`), or else with the
    one that is sharpest; ``provenance["dispersion"]`` holds it. `refractive_index` replaces the
    header's in the depth step.
    """
    path = Path(path)
    with reading(path):
        header = _Header(path)
        provenance = {}
        if "intensity" in header.files:
            data = header.intensity()
        else:
            data, provenance["dispersion"] = _reconstruct(header, dispersion)
        dx, dy = header.step("X"), header.step("Y")
        dz = header.optical_step()
        index = refractive_index or header.number("Acquisition/RefractiveIndex") or 1
        return Image(
            data,
            axes="ZYX"[-data.ndim :],
            pixel_size=(dz / index, dx) if dz and dx else None,
            z_step=dy or None if data.ndim == 3 else None,
            channels=("oct",),
            name=path.stem,
            provenance=provenance,
        )


class _Header:
    def __init__(self, path: Path) -> None:
        self.path = path
        if path.is_dir():
            names = [file.relative_to(path).as_posix() for file in path.glob("*/*")] + [HEADER]
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
        else:
            names = []
        self.members = {_key(name): name for name in names}
        if "header" not in self.members:
            raise UserError(
                f"{path} is not a Thorlabs file, and other makers' .oct files cannot be read: "
                "export the scan as TIFF."
            )
        with _open(path, self.members["header"]) as file:
            self.root = ElementTree.fromstring(file.read(MAX_HEADER_BYTES))
        listed = self.root.iterfind("DataFiles/DataFile")
        self.files = {_key(entry.text or ""): entry.attrib for entry in listed}

    def number(self, tag: str) -> float:
        return float(self.root.findtext(tag) or 0)

    def step(self, axis: str) -> float:
        """µm between pixels along the scanner's X, Y or Z; 0 if it is not stated."""
        count = self.number(f"Image/SizePixel/Size{axis}")
        return 1e3 * self.number(f"Image/SizeReal/Size{axis}") / count if count else 0

    def optical_step(self) -> float:
        """The depth step in air."""
        if step := self.step("Z"):
            return step * (self.number("Acquisition/RefractiveIndex") or 1)
        model = (self.root.findtext("Instrument/Model") or "").lower()
        bands = [band for name, band in BANDS_NM.items() if name in model]
        return np.mean(bands[0]) ** 2 / (2e3 * np.ptp(bands[0])) if bands else 0

    def member(self, key: str) -> str:
        if key not in self.members:
            raise UserError(f"{self.path} lacks its {key.title()}.data: copy the scan again.")
        return self.members[key]

    def intensity(self) -> np.ndarray:
        stated = self.files["intensity"]
        shape = [max(1, int(stated.get(f"Size{axis}", 1))) for axis in "YXZ"]
        data = _read(self.path, self.member("intensity"), shape, "<f4").transpose(0, 2, 1)
        if len(data) > 1 and not self.step("Y"):  # repeats of one B-scan
            return 20 * np.log10(np.mean(10 ** (data / 20), axis=0))
        return data if len(data) > 1 else data[0]


class _Spectra:
    """Reconstructs B-scans from their numbered files of spectra."""

    def __init__(self, header: _Header) -> None:
        numbers = sorted(int(key[8:]) for key in header.files if re.fullmatch(r"spectral\d+", key))
        if not numbers:
            raise UserError(f"{header.path} holds neither B-scans nor spectra: save it again.")
        signed = (header.root.findtext("Instrument/RawDataIsSigned") or "").lower() == "true"
        self.path, self.dtype = header.path, "<i2" if signed else "<u2"
        self.files = [
            (header.member(f"spectral{n}"), header.files[f"spectral{n}"]) for n in numbers
        ]
        self.binned, self.averaged = (
            int(header.number(f"Acquisition/IntensityAveraging/{tag}")) or 1
            for tag in ("Spectra", "AScans")
        )
        first, region = self._load(0), _regions(self.files[0][1])[0]
        self.background = (first[region] if first[region].size else first).mean(axis=0)
        chirp = _read(self.path, header.member("chirp"), [first.shape[1]], "<f4")
        self.resample = even_wavenumbers(chirp)
        self.scans = [n for n, file in enumerate(self.files) if _regions(file[1])[1]]

    def fringes(self, number: int) -> np.ndarray:
        spectra = self._load(number)
        dark, lit = (spectra[region or slice(0)] for region in _regions(self.files[number][1]))
        lit = lit - (dark.mean(axis=0) if dark.size else self.background)
        return self.resample @ lit.reshape(-1, self.binned, lit.shape[1]).mean(axis=1).T

    def bscan(self, numbers: Sequence[int], dispersion: float) -> np.ndarray:
        with reading(self.path):
            amplitude = np.mean([a_scans(self.fringes(n), dispersion) for n in numbers], axis=0)
        amplitude = amplitude.reshape(len(amplitude), -1, self.averaged).mean(axis=2)
        return 20 * np.log10(np.maximum(amplitude, np.float32(1e-6)))

    def _load(self, number: int) -> np.ndarray:
        member, stated = self.files[number]
        shape = [int(stated["SizeX"]), int(stated["SizeZ"])]
        return _read(self.path, member, shape, self.dtype).astype(np.float32)


def _reconstruct(header: _Header, dispersion: float | None) -> tuple[Array, float]:
    spectra = _Spectra(header)
    scans = spectra.scans
    if dispersion is None:
        dispersion = estimate_dispersion(spectra.fringes(scans[len(scans) // 2]))
    repeats = int(header.number("Acquisition/SpeckleAveraging/SlowAxis")) or 1
    if not header.step("Y"):
        repeats = len(scans)
    groups = [scans[start : start + repeats] for start in range(0, len(scans), repeats)]
    readers = [partial(spectra.bscan, group, dispersion) for group in groups]
    return stack_bscans(readers, header.path), dispersion


def _regions(stated: Attributes) -> tuple[slice, slice | None]:
    """The rows of a file that are background, and those that are signal, if any are."""
    dark = slice(int(stated.get("ApoRegionStart0", 0)), int(stated.get("ApoRegionEnd0", 0)))
    start = int(stated.get("ScanRegionStart0", dark.stop))
    stop = int(stated.get("ScanRegionEnd0", stated["SizeX"]))
    return dark, slice(start, stop) if stop > start else None


def _key(name: str) -> str:
    """``data\\Chirp.data`` as ``chirp``."""
    return re.sub(r"^data[\\/]|\.(data|xml)$", "", name.strip().lower())


@contextmanager
def _open(path: Path, member: str) -> Iterator[IO[bytes]]:
    if path.is_dir():
        with (path / member).open("rb") as file:
            yield file
    else:
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            yield file


def _read(path: Path, member: str, shape: Sequence[int], dtype: str) -> np.ndarray:
    check_size(shape, dtype, path)
    stored = (path / member if path.is_dir() else path).stat().st_size
    check_expansion(math.prod(shape) * np.dtype(dtype).itemsize, stored, path)
    data = np.empty(shape, dtype)
    with _open(path, member) as file:
        for part in data.reshape(-1, *shape[-2:]):
            content = file.read(part.nbytes)
            if len(content) < part.nbytes:
                raise UserError(f"{member} in {path} is cut short: copy the scan again.")
            part[:] = np.frombuffer(content, dtype).reshape(part.shape)
    return data
