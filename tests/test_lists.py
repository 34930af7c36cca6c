"""Reading lists as spreadsheets save them, and writing ones that read back exactly."""

import csv
import io
import json
import random
import tempfile
import unicodedata
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pytest

from lookalike.lists.reading import BadRow, PictureList
from lookalike.lists.writing import MetadataColumns, csv_chunks
from lookalike_types.errors import InvalidRequest, LimitExceeded
from lookalike_types.options import ImportOptions
from lookalike_types.validation import checked

CLEAN = """sku,image,name,price,in_stock,added
00150,a.jpg,Théière,12.50,true,2024-03-15
20151,b.jpg,"Mug, red",1234.75,false,2024-01-02
"""
GERMAN = """SKU;Image;Name;Price;In_Stock;Added
00150;a.jpg;Théière;12,50 €;WAHR;15.03.2024
20151;b.jpg;Mug, red;1.234,75 €;FALSCH;02.01.2024
"""
EXPECTED = [
    ("a.jpg", "00150", {"name": "Théière", "price": 12.5, "in_stock": True, "added": "2024-03-15"}),
    ("b.jpg", "20151", {"name": "Mug, red", "price": 1234.75, "in_stock": False, "added": "2024-01-02"}),
]


def read(data, **options):
    opened = PictureList(
        io.BytesIO(data.encode() if isinstance(data, str) else data), checked(ImportOptions, options)
    )
    return list(opened.rows(Path(tempfile.gettempdir()), lambda _: None)), opened.notes


def column(*cells, name="x", separator="|", **options):
    rows, notes = read(
        "\n".join(
            f"{cell}{separator}{line}.jpg" if line else f"{cell}{separator}image"
            for line, cell in enumerate([name, *cells])
        ),
        **options,
    )
    return [row.metadata.get(name) for row in rows], notes


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["image"])
    book.active.sheet_state = "hidden"
    book.create_sheet("Cover").append(["Exported in spring"])
    sheet = book.create_sheet("Products")
    for row in [["Spring range"], [], CLEAN.split()[0].split(",")]:
        sheet.append(row)
    sheet.append([150, "a.jpg", "Théière", 12.5, True, date(2024, 3, 15)])
    sheet.append([20151, "b.jpg", "Mug, red", "1,234.75", False, date(2024, 1, 2)])
    sheet["A4"].number_format = "00000"
    sheet["XFD9000"].number_format = "0"  # a stray formatted cell
    book.active = 1
    book.save(data := io.BytesIO())
    return data.getvalue()


SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "Windows, semicolons and decimal commas": GERMAN.encode("cp1252"),
    "UTF-16 with tabs": GERMAN.replace(";", "\t").encode("utf-16"),
    "a title and empty rows": "Range, spring;;\nFile;range.csv\n;;;\n"
    + GERMAN.replace("\n", "\n\n;;;;;\n  \n"),
    "a separator line and an empty column": "sep=;\n" + GERMAN.replace("\n", ";\n"),
    "spaces after separators": CLEAN.replace("Mug, ", "Mug~").replace(",", ", ").replace("~", ", "),
    "an unnamed column, and a note beside": ","
    + CLEAN.replace("\n", ",\n0,", 2).rstrip()
    + ",ask about this",
    "American dates": CLEAN.replace("2024-03-15", "3/15/2024").replace("2024-01-02", "1/2/2024"),
    "Excel": workbook(),
    "JSON Lines": "\n\n".join(
        json.dumps({"Image": image, "SKU": sku, **rest}) for image, sku, rest in EXPECTED
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_list_reads_the_same_however_it_was_saved(way):
    rows, _ = read(SAVED[way], id_column="sku")
    assert repr([(row.image, row.external_id, row.metadata) for row in rows]) == repr(EXPECTED)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2.50", "3.0", "1.25E+01", ""], [1, -2.5, 3, 12.5, None]),
        (["00150", "20151"], ["00150", "20151"]),
        (["4006381333931", "96385074"], ["4006381333931", "96385074"]),
        (["150", "151", "A-17"], ["150", "151", "A-17"]),
        (["12E3", "+4930123"], ["12E3", "+4930123"]),
        (["1,234", "7.5"], [1234, 7.5]),
        (["1,234", "7,5", "1 234 567,5"], [1.234, 7.5, 1234567.5]),
        (["1.250", "2.500"], [1.25, 2.5]),
        (["$5", "-$1,200.00", "#N/A", "n/a", "NaN"], [5, -1200, None, None, None]),
        (["$5", "€6"], ["$5", "€6"]),
        (["5", "6", "on request"], [5, 6, "on request"]),
        (["\uff11\uff12\uff0e\uff15", "3"], [12.5, 3]),
        (["TRUE", "False", ""], [True, False, None]),
        (["none", "-", "'Tis", "'=1+1"], ["none", "-", "'Tis", "=1+1"]),
        (["01/02/2024", "03/04/2024"], ["01/02/2024", "03/04/2024"]),
    ],
)
def test_a_column_gets_one_type(cells, expected):
    assert repr(column(*cells)[0]) == repr(expected)


def test_what_is_doubtful_is_said_and_can_be_settled():
    with pytest.raises(InvalidRequest, match=r"Line 3: '1\.234'.*--decimal"):
        column("7", "1.234", separator=";")
    assert column("7", "1.234", separator=";", decimal=",")[0] == [7, 1234]
    assert read("image;price;stock\na.jpg;2,5;1.234")[0][0].metadata == {"price": 2.5, "stock": 1234}
    assert "'on request' on line 4" in column("5", "6", "on request")[1][0]
    assert "day or the month" in column("01/02/2024")[1][0]
    assert column("150", name="sku")[0] == column("150", text_columns=["X"])[0] == ["150"]
    assert column("0150", name="sku", number_columns=["sku"])[0] == [150]


def named(names):
    return "image;name\r\n" + "".join(f"photos/{number}.jpg;{name}\r\n" for number, name in enumerate(names))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Kubek biały"]),
        ("cp1250", ["Modrá konvice na čaj", "Talíř"]),
        ("cp1250", ["Kék teáskanna", "Sütő"]),
        ("cp1251", ["Чай", "Дом и сад"]),
        ("cp1253", ["Φως"]),
        ("cp1254", ["Kırmızı şişe"]),  # noqa: RUF001
        ("cp1255", ["כוס"]),
        ("cp1256", ["كوب"]),
        ("cp1257", ["Zilā tējkanna"]),
        ("cp932", ["茶"]),
        ("gbk", ["茶杯"]),
        ("mac_roman", ["Théière bleue"]),
        ("cp850", ["Größe", "Kanne weiß"]),
    ],
)
def test_another_code_page_is_never_read_as_western_text(encoding, names):
    with pytest.raises(InvalidRequest, match="--encoding"):
        read(data := named(names).encode(encoding))
    assert [row.metadata["name"] for row in read(data, encoding=encoding)[0]] == names


@pytest.mark.parametrize(
    "name",
    [
        *("Café crème", "Caffè latte", "Größe", "Jalapeño", "São João", "Blå", "Men\u2019s"),
        *("from £12", "10 m²", "Brand™", "Acme® kettle", "5\xa0kg"),
    ],
)
def test_a_single_western_word_needs_no_encoding(name):
    assert read(named([name]).encode("cp1252"))[0][0].metadata == {"name": name}


def test_one_stray_byte_does_not_garble_a_utf_8_list():
    names = ["Théière", "Größe", "Crème brûlée"]
    rows, _ = read(named(names).encode() + "x.jpg;Café".encode("cp1252"))
    assert [row.metadata["name"] for row in rows[:3]] == names


def test_columns_can_be_left_out():
    for data in (
        "image,Cost,cost,a\na.jpg,1,2,3",
        '{"image": "a.jpg", "Cost": [1], "metadata": {"cost": 2, "a": 3}}',
    ):
        assert read(data, skip_columns=["COST"])[0][0].metadata == {"a": 3}


def test_a_workbook_that_unpacks_to_far_more_than_its_size_is_refused():
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(2**25))
    with pytest.raises(LimitExceeded, match="unpacked"):
        read(data.getvalue())


def test_an_accent_far_down_a_long_list_decides_its_encoding():
    text = "image,name\n" + "a.jpg,plain\n" * 30_000 + "b.jpg,Größe\n"
    for encoding in "utf-8", "cp1252":
        assert read(text.encode(encoding))[0][-1].metadata == {"name": "Größe"}


def test_a_broken_row_is_named_by_its_line_and_costs_only_itself():
    rows, _ = read(
        'image,name\na.jpg,"two\nlines"\nb.jpg,"never closed\nc.jpg,one, too many\nd.jpg,"fine"\ne.jpg\n'
    )
    assert [row.line for row in rows if isinstance(row, BadRow)] == [4, 5]
    assert [(row.line, row.image) for row in rows if not isinstance(row, BadRow)] == [
        (2, "a.jpg"),
        (6, "d.jpg"),
        (7, "e.jpg"),
    ]
    rows, _ = read('{"image": "a.jpg"}\n{"image": \n[1]\n{"image": ["b.jpg"]}\n{"image": "c.jpg"}')
    assert [row.line for row in rows if isinstance(row, BadRow)] == [2, 3, 4] and len(rows) == 5


@pytest.mark.parametrize(
    ("data", "options", "says"),
    [
        ("", {}, "empty"),
        ("a.jpg,1\nb.jpg,2", {}, "no header"),
        ("sku,name\n1,x", {}, "--image-column.*'sku', 'name'"),
        (CLEAN, {"id_column": "ean"}, "no column 'ean'"),
        ("image,Price,price\na.jpg,1,2", {}, "two columns are named 'price'"),
        ('[{"image": "a.jpg"}]', {}, "JSON Lines"),
        (b"PK\x03\x04 cut short", {}, "not an Excel workbook"),
        (b"\xd0\xcf\x11\xe0 old", {}, r"Save it as \.xlsx"),
        (SAVED["Excel"], {"sheet": "Prices"}, "no sheet 'Prices'"),
        (CLEAN, {"encoding": "klingon"}, "cannot be read as klingon"),
    ],
    ids=range(10),
)
def test_a_list_that_cannot_be_used_is_refused_with_its_cause(data, options, says):
    with pytest.raises(InvalidRequest, match=says):
        read(data, **options)


def test_the_pictures_column_is_found_by_its_name_or_its_cells():
    assert read("URL,Thumb\nhttps://shop.example/mug,mug.JPG")[0][0].image == "mug.JPG"
    assert read("url,Image Src\nhttps://shop.example/mug,https://shop.example/7")[0][0].image.endswith("/7")


def test_any_metadata_written_as_csv_reads_back_the_same_and_holds_no_formula():
    chance = random.Random(0)
    texts = [
        "=1+1",
        "+1",
        "-2",
        "@a",
        "\t=1",
        " =1",
        "'=1",
        "''",
        "",
        "00150",
        "1,234",
        "1.234",
        "$5",
        "TRUE",
        "null",
    ]
    texts += [
        "1e5",
        "2024-01-02",
        "15.03.2024",
        "1 Jan 2024",
        "a;=1",
        'a "b"',
        "a\r\nb",
        "e\u0301",
        "n/a",
        "plain",
        "'Tis",
    ]
    numbers = [0, -3, 1.234, 1e-7, 12.5, 10**10, 10**15, 2**70]
    kinds = [texts, numbers[:6], [True, False], [*texts, *numbers, True, None, [1, "=2"], {"A": {"b": None}}]]
    keys = [
        "a",
        "B",
        "image",
        "Label",
        "external id",
        "=k",
        "sku",
        "x:json",
        "",
        " y",
        "1",
        "é.z",
        "logo.png",
        "url",
    ]
    for _ in range(150):
        pools = {key: chance.choice(kinds) for key in chance.sample(keys, 4)}
        stored = [
            {key: chance.choice(pool) for key, pool in pools.items() if chance.random() < 0.8}
            for _ in range(3)
        ]
        ids = chance.sample([text for text in texts if text], 3)
        columns = MetadataColumns(stored, ["image", "external_id", "label", "lookalike_id"])
        rows = [
            ["=a.jpg", name, *columns.cells(metadata)] for name, metadata in zip(ids, stored, strict=True)
        ]
        data = b"".join(csv_chunks(["image", "external_id", *columns.header], rows))
        back, _ = read(data)
        assert [(row.image, row.external_id) for row in back] == [("=a.jpg", name) for name in ids]
        assert json.dumps([row.metadata for row in back], sort_keys=True) == json.dumps(
            stored, sort_keys=True
        )
        for cell in (cell for row in csv.reader(io.StringIO(data.decode("utf-8-sig"))) for cell in row):
            assert not cell.lstrip().startswith(("=", "+", "@", "00")) and cell != "-2"
