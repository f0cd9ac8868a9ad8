"""Random frames in random dialects come back equal; random damage gives a message."""

import csv
import io
import random
import unicodedata
from functools import cache

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.dataio.readers import ReadOptions, read_bars, read_text
from app.errors import InputError
from tests.dataio.readers import saving
from tests.dataio.readers.saving import PRICES, assert_same, bars, read, save

FEW_AND_MANY = pytest.mark.parametrize("examples", [15, pytest.param(120, marks=pytest.mark.long)])


def one_of(table):
    return st.sampled_from(sorted(table))


@st.composite
def dialects(draw):
    """A function from a frame of cells to a file."""
    separator = draw(st.sampled_from(",;\t|"))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    end = draw(st.sampled_from(["\n", "\r\n"]))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
    header, packing = draw(one_of(saving.HEADERS)), draw(one_of(saving.PACKINGS))
    title = draw(st.sampled_from(["", f"Exported for you{end}{end}"]))
    footer = draw(st.sampled_from(["", end, separator * 3 + end]))
    order = draw(st.integers(0, 2))

    def write(frame):
        frame = [frame, frame[::-1], frame.sample(frac=1, random_state=0)][order]
        frame = frame.rename(columns=saving.HEADERS[header])
        text = title + saving.delimited(frame, separator, quoting, end) + footer
        return save(saving.PACKINGS[packing](text.encode(encoding)))

    return write


dates = st.dates(pd.Timestamp("2005-01-01").date(), pd.Timestamp("2030-12-31").date())


@pytest.mark.slow
@FEW_AND_MANY
def test_bars_come_back_equal(examples):
    @settings(max_examples=examples)
    @given(
        dialects(),
        one_of(saving.TIMES),
        one_of(saving.NUMBERS),
        dates,
        st.sampled_from([90, 48_000, 1_234_567]),
        st.integers(0, 99),
        st.sampled_from(["0s", "59s", "60s"]),
    )
    def check(write, times, numbers, day, level, seed, label):
        days = [day.replace(day=3), day.replace(day=20)]
        frame = bars(days, [*range(8), *range(220, 228), *range(367, 375)], seed, level)
        cells = frame[PRICES].map(lambda price: saving.NUMBERS[numbers](float(price)))
        cells.insert(0, "datetime", saving.TIMES[times](frame["datetime"] + pd.Timedelta(label)))
        assert_same(read(write(cells)), frame)

    check()


sentences = st.text(st.sampled_from("ab Z09,;|\t\n\"'=#-{[बैंक₹📈é"), min_size=1, max_size=30).filter(
    lambda text: text == text.strip()
)


@pytest.mark.slow
@FEW_AND_MANY
def test_news_comes_back_equal(examples):
    @settings(max_examples=examples)
    @given(
        dialects(),
        one_of(saving.TIMES),
        st.lists(st.tuples(st.integers(0, 20), sentences), max_size=8, unique=True),
    )
    def check(write, times, rows):
        rows = sorted(
            {(n, unicodedata.normalize("NFC", text)) for n, text in [*rows, (0, "first")]}
        )
        moments = pd.Series(
            [pd.Timestamp("2024-01-20 07:01") + pd.Timedelta(hours=7 * n) for n, _ in rows]
        )
        texts = [text for _, text in rows]
        cells = pd.DataFrame(
            {"datetime_ist": saving.TIMES[times](moments), "Article_summary": texts}
        )
        frame = read_text(write(cells), "news").frame
        assert list(frame["datetime_ist"]) == list(moments)
        assert list(frame["Article_summary"]) == texts

    check()


@cache
def _containers():
    frame = bars(minutes=range(10)).assign(Article_summary='बैंक "up", a\nlot')
    text = frame.to_csv(index=False).encode()
    parquet, feather, workbook = io.BytesIO(), io.BytesIO(), io.BytesIO()
    frame.to_feather(feather)
    frame.to_parquet(parquet)
    frame.to_excel(workbook, index=False)
    return {
        "csv": frame.drop(columns="Article_summary").to_csv(index=False).encode(),
        "quoted": frame.to_csv(index=False, date_format="%d/%m/%Y %I:%M %p", sep=";").encode(),
        "utf-16": text.decode().encode("utf-16"),
        "gzip": saving.PACKINGS["gzip"](text),
        "zip": saving.PACKINGS["zip"](text),
        "parquet": parquet.getvalue(),
        "feather": feather.getvalue(),
        "xlsx": workbook.getvalue(),
        "jsonl": frame.to_json(orient="records", lines=True, date_format="iso").encode(),
    }


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 3, 20])):
        at = rng.randrange(len(data) + 1)
        size = rng.choice([1, 1, 4, 40])
        new = rng.choice(
            [b"", rng.randbytes(size), bytes(rng.choices(b'019,;"\n.-:e[{', k=size)), data[:size]]
        )
        data[at : at + rng.choice([0, len(new), size])] = new
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.2 else data)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["csv", "quoted", "utf-16", "gzip", "zip", "parquet", "feather", "xlsx", "jsonl"]
)
@pytest.mark.parametrize("tries", [12, pytest.param(60, marks=pytest.mark.long)])
def test_damaged_bytes_give_sound_bars_or_a_message_that_names_the_file(kind, tries):
    data, rng, refused = _containers()[kind], random.Random(kind), 0
    for _ in range(tries):
        path = save(damaged(data, rng), "damaged.dat")
        options = ReadOptions(drop_bad_rows=rng.random() < 0.5)
        try:
            if rng.random() < 0.3:
                assert read_text(path, "news", options).frame["datetime_ist"].notna().all()
            else:
                frame = read_bars(path, rng.choice(["minute", "daily"]), options).frame
                assert (frame[PRICES] > 0).all(axis=None)
                assert (frame["high"] >= frame["low"]).all()
                assert frame["datetime"].is_monotonic_increasing
                assert frame["datetime"].is_unique
        except InputError as error:
            assert str(error).startswith("damaged.dat")
            assert str(error).isprintable()
            refused += 1
    assert refused > tries / 6


@pytest.mark.parametrize("kind", ["gzip", "zip", "parquet", "feather", "xlsx"])
def test_an_unfinished_download_is_called_damaged(kind):
    data = _containers()[kind]
    with pytest.raises(InputError, match=r"damaged or unfinished.*Download or export it again"):
        read(save(data[: len(data) // 2]))
