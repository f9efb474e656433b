"""Made-up exports in the manner of banks, shops, billing and statistics: what `init` proposes loads them rightly."""

import bz2
import io
import json
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal as D  # noqa: N817

import pytest

from tests.inference.test_propose import propose
from tests.reading.reader import read, workbook

JAN, FEB = date(2024, 1, 31), date(2024, 2, 14)
TEN = datetime(2024, 1, 15, 10, tzinfo=UTC)
TWO = [(1, "a"), (2, "b")]
TEXTS = [("A1", "x"), ("B2", "y"), ("C3", "z")]


def zipped(**members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.csv", content)
    return sink.getvalue()


# The content, the rows that it means, and the settings that it needs beside its scheme.
EXPORTS = {
    "bank with a long preamble.csv": (
        "Umsatzanzeige;Datei erstellt am: 15.02.2024\n\nIBAN;DE02 1203 0000\nKontoname;Giro\nBank;Beispiel\n"
        "Kunde;A. Muster\nZeitraum;01.01.2024 - 15.02.2024\nSaldo;1.234,56;EUR\n\n"
        "Buchung;Empfänger;Verwendungszweck;Saldo;Betrag\n31.01.2024;Bäcker;;1.279,66;1.200,00\n"
        "14.02.2024;Miete, warm;Feb;1.234,56;45,10-\n",
        [(JAN, "Bäcker", None, D("1279.66"), 1200), (FEB, "Miete, warm", "Feb", D("1234.56"), D("-45.1"))],
        {"date_format": "dd.MM.yyyy", "decimal": ","},
    ),
    "bank with padded titles and balances.csv": (
        "Account:,12345678,,\nCurrency:,GBP,,\n,,,\nDate,Details,Paid out,Balance\n31 Jan 2024,Rent,£950.00,£50.00\n"
        '14 Feb 2024,Pay,,"£1,250.00"\n,,,\n,Closing balance,,"£1,250.00"\n',
        [(JAN, "Rent", 950, 50), (FEB, "Pay", None, 1250)],
        {"date_format": "dd MMM yyyy", "footer_rows": 1},
    ),
    "bank with a summary first.csv": (
        'Description,,Summary Amt.\nBeginning balance as of 01/01/2024,,"100.00"\nTotal credits,,"5.00"\n\n'
        'Date,Description,Amount,Running Bal.\n01/31/2024,"Coffee","-4.50","95.50"\n'
        '02/14/2024,"Gift","5.00","100.50"\n',
        [(JAN, "Coffee", D("-4.5"), 95.5), (FEB, "Gift", 5, 100.5)],
        {"date_format": "MM/dd/yyyy"},
    ),
    "bank with no header.csv": (
        '"01/31/2024","-4.50","*","","COFFEE"\n"02/14/2024","5.00","*","","GIFT"\n',
        [(JAN, -4.5, "*", "", "COFFEE"), (FEB, 5, "*", "", "GIFT")],
        {"date_format": "MM/dd/yyyy", "header": False, "delimiter": ","},
    ),
    "bank with a trailing comma.csv": (
        "Details,Date,Amount,Slip #\nDEBIT,01/31/2024,-4.50,,\nCREDIT,02/14/2024,5.00,,\n",
        [("DEBIT", JAN, D("-4.5"), None), ("CREDIT", FEB, 5, None)],
        {"date_format": "MM/dd/yyyy"},
    ),
    "french bank.csv": (
        "Date;Libellé;Montant\n31 janv. 2024;Loyer;-1\u202f200,00\u00a0€\n14 févr. 2024;Café;-2,50\u00a0€\n",
        [(JAN, "Loyer", -1200), (FEB, "Café", D("-2.5"))],
        {"date_format": "dd MMM yyyy", "locale": "fr", "decimal": ","},
    ),
    "shop.csv": (
        'Name,Zip,Qty,Unit price,Discount,Weight,Created at\n#1001,="01234",2,15,10%,1.5 kg,2024-01-15 11:00:00 +0100\n'
        '#1002,="10115",1,7,0%,2 kg,2024-01-15 10:00:00 +0000\n',
        [("#1001", "01234", 2, 15, 10, 1.5, TEN), ("#1002", "10115", 1, 7, 0, 2, TEN)],
        {},
    ),
    "whole dollars.csv": ('item,cost\nA,"$1,200"\nB,$950\n', [("A", 1200), ("B", 950)], {"decimal": "."}),
    "currency words.csv": ("id;sum\n1;12,50 zł\n2;1 200,00 zł\n", [(1, D("12.5")), (2, 1200)], {"decimal": ","}),
    "two currencies.csv": ("id,price\n1,$5\n2,€6\n", [(1, "$5"), (2, "€6")], {}),
    "codes beside numbers.csv": (
        "a,b,c,d,e\n12A,Q1,5m,(1),Room 12\n14A,Q2,7m,(2),Room 7\n",
        [("12A", "Q1", "5m", "(1)", "Room 12"), ("14A", "Q2", "7m", "(2)", "Room 7")],
        {},
    ),
    "billing with a total.csv": (
        "Invoice,Service,Cost\n1,Compute,$10.25\n2,Storage,$5.50\nTotal,,$15.75\n",
        [(1, "Compute", D("10.25")), (2, "Storage", D("5.5"))],
        {},
    ),
    "billing with subtotal and tax.csv": (
        "Service,Cost\nCompute,10.00\nStorage,5.00\n\nSubtotal,15.00\nTotal,18.00\n",
        [("Compute", 10), ("Storage", 5)],
        {"footer_rows": 1},
    ),
    "trailer.csv": ("HDR,20240131\nid,name\n1,a\n2,b\nTRL,2\n", TWO, {"footer_rows": 1, "row_count": r"TRL\W+(\d+)"}),
    "sqlcmd.csv": (
        "id,name\n--,----\n1,a\n2,b\n\n(2 rows affected)\n",
        TWO,
        {"footer_rows": 1, "row_count": r"(\d[\d,.]*) rows?"},
    ),
    "count of something else.csv": ("id,name\n1,a\n2,b\nRecords: 4,\n", TWO, {"footer_rows": 1}),
    "epochs.csv": (
        "id,created,updatedAt,order_date,phone,updated_by\n1,1705312800,1705312800000,45322,1705312800,1705312800\n",
        [(1, TEN, TEN, JAN, "1705312800", 1705312800)],
        {},
    ),
    "statistics.csv": (
        '"Data Source","Indicators",\n\n"Last Updated Date","2024-01-31",\n\n"Country","Code","2021","2022",\n'
        '"Namibia","NA","1.5","..",\n"Chad","TD","..","2.25",\n\n'
        '"Source: national accounts"\n"Note: .. not available"\n',
        [("Namibia", "NA", 1.5, None), ("Chad", "TD", None, 2.25)],
        {"null_values": [".."], "footer_rows": 2},
    ),
    "days as names.csv": ("land,1/22/20,1/23/20\nDE,1,2\nFR,3,4\n", [("DE", 1, 2), ("FR", 3, 4)], {}),
    "survey.csv": (
        "Start,Age\nStart date,How old are you?\nid_1,id_2\n2024-01-31,33\n2024-02-14,41\n",
        [(JAN, 33), (FEB, 41)],
        {"skip_after_header": 2},
    ),
    "statistics office.csv": (
        "Tabelle: 1;;\n;Männer;Frauen\n;Anzahl;Anzahl\n31.01.2024;1;2\n14.02.2024;3;-\n_____\n© Amt, 2024\n",
        [(JAN, 1, 2), (FEB, 3, None)],
        {"date_format": "dd.MM.yyyy", "null_values": ["-"], "skip_after_header": 1, "footer_rows": 2},
    ),
    "brazilian bank.csv": (
        "data;valor\n31/jan/2024;R$ 1.234,56\n14/fev/2024;-R$ 10,00\n",
        [(JAN, D("1234.56")), (FEB, -10)],
        {"date_format": "dd/MMM/yyyy", "locale": "pt", "decimal": ","},
    ),
    "ordinals.csv": (
        "day\n31st Jan 2024\n",
        [(JAN,)],
        {"date_format": [f"dd'{end}' MMM yyyy" for end in ("st", "nd", "rd", "th")]},
    ),
    "only texts, with a footer.csv": ("a,b\nA1,x\nB2,y\nC3,z\n*** End of report ***,\n", TEXTS, {"footer_rows": 1}),
    "labels over an unnamed index.csv": ("Account:;123\nFrom:;today\n\n;name\n1;a\n2;b\n", TWO, {}),
    "a code first.csv": ("id,n\nX1,\n2,5\n3,6\n", [("X1", None), ("2", 5), ("3", 6)], {}),
    "title over one column.csv": ("Report\n\nid\n1\n2\n", [(1,), (2,)], {}),
    "years as names.csv": ("land,2021,2022\nDE,1.5,2.5\nFR,3.5,4\n", [("DE", 1.5, 2.5), ("FR", 3.5, 4)], {}),
    "station.csv": (
        "# about, and more\n" * 300 + "day,temp,rain\n,[°C],mm\n2024-01-31,-1.5,0\n# gap\n2024-02-14,NaN,3\n",
        [(JAN, -1.5, 0), (FEB, None, 3)],
        {"comment": "#", "skip_after_header": 1, "null_values": ["NaN"]},
    ),
    "a late comment.csv": ("id,name\n" + "1,a\n" * 200 + "# b\n2,b\n", [(1, "a")] * 200 + [(2, "b")], {"comment": "#"}),
    "r.csv": (
        '"","name","n"\n"1","Adelaide",NA\n"2",NA,5\n',
        [(1, "Adelaide", None), (2, None, 5)],
        {"null_values": ["NA"]},
    ),
    "database.csv": (
        "id,name,n,seen\n1,a,NULL,0000-00-00\n2,NULL,5,2024-01-31\n",
        [(1, "a", None, None), (2, None, 5, JAN)],
        {"null_values": ["0000-00-00", "NULL"]},
    ),
    "namibia.csv": ("land,n\nNA,NA\nDE,5\n", [("NA", None), ("DE", 5)], {}),
    "dump.tsv": (
        '1\t"a\\tb"\t\\N\n2\t\\N\t5\n',
        [(1, '"a\tb"', None), (2, None, 5)],
        {"header": False, "delimiter": "\t", "quote": "", "escape": "\\"},
    ),
    "unquoted.tsv": ('id\tname\n1\t"Big" a\n2\t"b\n', [(1, '"Big" a'), (2, '"b')], {"quote": ""}),
    "short rows.csv": (
        "id,name,note\n1,a\n2,b,x\n3,c\n",
        [(1, "a", None), (2, "b", "x"), (3, "c", None)],
        {"short_rows": "null"},
    ),
    "long separator.txt": ("id||name\n1||a\n2||b\n", TWO, {"delimiter": "||"}),
    "rare separator.txt": ("id~name\n1~a\n2~b\n", TWO, {"delimiter": "~"}),
    "empty between bars.txt": ("a|b|c\n1||3\n2||4\n", [(1, None, 3), (2, None, 4)], {}),
    "stated separator.csv": ("sep=~\r\nid~name\r\n1~a\r\n2~b\r\n", TWO, {}),
    "blank under the header.csv": ("a,b\n\nA1,x\nB2,y\nC3,z\n", TEXTS, {}),
    "blank under the header, then words.csv": (
        "who,size\n\nAda,big\nBo,1\nCy,2\n",
        [("Ada", "big"), ("Bo", "1"), ("Cy", "2")],
        {},
    ),
    "cr cr lf.csv": ("a,b\r\r\nA1,x\r\r\nB2,y\r\r\nC3,z\r\r\n", TEXTS, {}),
    "empty first name.csv": (",b\nA1,x\nB2,y\nC3,z\n", TEXTS, {}),
    "few names.csv": ("id,,,name\n1,p,q,a\n2,r,s,b\n", [(1, "p", "q", "a"), (2, "r", "s", "b")], {}),
    "the same name twice.csv": ("id,x,x\n1,2,3\n", [(1, 2, 3)], {}),
    "only codes.csv": (
        "A1,x\nA2,y\nA3,z\n",
        [("A1", "x"), ("A2", "y"), ("A3", "z")],
        {"header": False, "delimiter": ","},
    ),
    "sparse first row.csv": (
        "1,,,\n2,a,b,c\n3,d,e,f\n",
        [(1, None, None, None), (2, "a", "b", "c"), (3, "d", "e", "f")],
        {"header": False, "delimiter": ","},
    ),
    "wide title.csv": ("Export, August\n\nid,name\n1,a\n2,b\n", TWO, {}),
    "joined end to end.csv": ("id,name\n1,a\nid,name\n2,b\n", TWO, {}),
    "last row without numbers.csv": (
        "land,n\nChad,1\nPeru,2\nSouth Sudan,\n",
        [("Chad", 1), ("Peru", 2), ("South Sudan", None)],
        {},
    ),
    "last row with a word.csv": ("who,n\nAda,1\nBo,2\nCy,many\n", [("Ada", "1"), ("Bo", "2"), ("Cy", "many")], {}),
    "one column.csv": ("name\na;b\nNote: c\nd e\n", [("a;b",), ("Note: c",), ("d e",)], {}),
    "words before dates.csv": (
        "id,s\n1,at 31.01.2024\n2,at 14.02.2024\n",
        [(1, "at 31.01.2024"), (2, "at 14.02.2024")],
        {},
    ),
    "lineage of its own.csv": ("_source_file,n\nx,1\n", [("x", 1)], {}),
    "packed.csv.bz2": (bz2.compress(b"id,name\n1,a\n2,b\n"), TWO, {}),
    "parts.zip": (zipped(a="id,n\n1,1\n", b="n,id\n0.5,2\n"), [(1, 1), (2, 0.5)], {}),
    "months.xlsx": (
        workbook(About=[["Read me"]], Jan=[["id", "name"], [1, "a"]], Feb=[["name", "id"], ["b", 2]]),
        TWO,
        {"sheet": "*"},
    ),
    "report.xlsx": (
        workbook(
            [
                ["Sales report"],
                [],
                [None, "Day", "Price", "Rate"],
                [None, JAN, 0.1 + 0.2, "#N/A"],
                [None, FEB, 2, 0.5],
                [None, "Total", 2.3],
                [],
                [None, "Generated by the shop"],
            ]
        ),
        [(JAN, D("0.3"), None), (FEB, 2, 0.5)],
        {"null_values": ["#N/A"], "footer_rows": 1},
    ),
    "api.json": (
        json.dumps(
            {"id": 9, "links": [{"rel": "x"}], "data": {"items": [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]}}
        ),
        TWO,
        {"records": "data.items"},
    ),
    "text that says null.jsonl": ('{"id": 1, "name": "NULL"}\n', [(1, "NULL")], {}),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_right_as_proposed(name):
    content, rows, settings = EXPORTS[name]
    proposed = propose(content, name).settings
    assert read(content, name=name, **proposed).loaded == rows
    assert {key: value for key, value in proposed.items() if key != "scheme"} == settings


def test_money_is_exact_even_where_the_samples_prices_are_whole():
    proposal = propose("unitPrice,tax_rate,price_id,total,net,cost,fee\n5,0.5,7,3,1.5,0.30000000000000004,5%\n")
    kinds = ["NUMERIC", "FLOAT", "INTEGER", "INTEGER", "NUMERIC", "FLOAT", "FLOAT"]
    assert [column["type"] for column in proposal.settings["scheme"]] == kinds


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,born\n1,31/01/44\n2,14/02/85\n", "as late as 2044"),
        ("id,d\n1,14 mars 2024\n", "also fit sv"),
        ("land,name,n\nNA,NULL,NA\nDE,b,5\n", '"NA" may be a code in `land`'),
        ("shop,n\nA,10\nB,20\nTotal,35\n", "none of its numbers is its column's sum"),
        ("page,n,rate\n/a,1,5%\n/b,2,7%\n,3,6%\n", "If it is a total, set `footer_rows` to 1"),
        (",b\nA1,x\n", "no name in the file"),
    ],
)
def test_what_is_not_settled_is_said(content, words):
    decision = propose(content).decision
    assert words in " ".join(decision.notes + decision.undecided)


@pytest.mark.parametrize(
    "content",
    [
        "id,name\n1,a\n2,b\n4",
        "id,name\n1,a\n2,one\ntwo\n3,c\n",
        'id,name\n1,"a"\n2,"b" c\n3,"d"\n',
        "id,amount,note\n1,950.00,rent\n2,1,250.00,\n3,40.00,\n",
    ],
)
def test_damage_is_not_taken_for_a_habit(content):
    proposal = propose(content)
    assert (proposal.verdict.ok, list(proposal.settings)) == (False, ["scheme"])
