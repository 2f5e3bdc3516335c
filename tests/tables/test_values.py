from datetime import date

import pytest

from tests.tables.files import as_csv, customers, feature, lines_by_code, refused, with_column


@pytest.mark.parametrize("repeat", [1, 120])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["261,96", "7", "-0,5"], [261.96, 7, -0.5]),
        (["$1,234.50", "-$3", "$ 12"], [1234.5, -3, 12]),
        (["1.111,11", "2.000", "3,5 €"], [1111.11, 2000, 3.5]),
        (["1\u202f234,5", "1\xa0000", "2"], [1234.5, 1000, 2]),
        (["(12.00)", "3.5-", "−4"], [-12, -3.5, -4]),
        (["15%", "7.5 %", "100%"], [0.15, 0.075, 1]),
        (["1'234.50", "CHF 3", "12,34,567.5"], [1234.5, 3, 1234567.5]),
        (["1e3", "2.5E-2", "１２"], [1000, 0.025, 12]),
        (["1,234", "1,234,567", "5"], [1234, 1234567, 5]),
        (["1.5", " ", "", "n/a", "#DIV/0!", "inf", "NaN", "2"], [1.5, *[None] * 6, 2]),
    ],
)
def test_numbers_as_people_write_them(read, written, meant, repeat):
    table = read(with_column("spend", written * repeat, delimiter=";"))
    assert feature(table, "spend") == meant * repeat
    assert not table.profile.warnings


@pytest.mark.parametrize("written", [["1,234", "5,678"], ["1.234", "5.678"], ["1,5", "2.5"] * 2])
def test_a_column_that_cannot_decide_asks_for_decimal(read, written):
    with refused("ambiguous_decimal", "'spend'", "`decimal`"):
        read(with_column("spend", written, delimiter=";"))


def test_decimal_settles_it(read):
    text = with_column("spend", ["1,234", "5,678"], delimiter=";")
    assert feature(read(text, decimal=","), "spend") == [1.234, 5.678]
    assert feature(read(text, decimal="."), "spend") == [1234, 5678]


def test_the_other_columns_settle_it(read):
    assert feature(read("id;rate;spend\na;0,5;1.234\nb;2,25;5.678\n"), "spend") == [1234, 5678]


def test_comma_separated_files_use_the_point_and_say_so(read):
    assert feature(read(with_column("ratio", ["1.234", "5.678"])), "ratio") == [1.234, 5.678]
    table = read(with_column("salary", ["45,000", "61,500"]))
    assert feature(table, "salary") == [45000, 61500]
    assert [notice.code for notice in table.profile.warnings] == ["decimal_assumed"]
    with refused("ambiguous_decimal", "'1.200' on line 3"):
        read(with_column("spend", ["950", "1.200"]))


def test_a_slip_among_numbers_is_missing_and_named(read):
    table = read(with_column("age", [31, 45, "about 50", 28, 60, 33]))
    assert feature(table, "age") == [31, 45, None, 28, 60, 33]
    assert lines_by_code(table.profile.warnings) == {"unreadable_cells": [4]}
    assert table.profile.columns[2].missing == 1


def test_a_common_word_among_few_numbers_is_a_level(read):
    assert feature(read(with_column("kids", ["0", "1", "3+"] * 4)), "kids")[:3] == ["0", "1", "3+"]


@pytest.mark.parametrize(
    "written",
    [
        ["03/09/2018", "14/09/2018"],
        ["9/3/2018", "9/14/2018"],
        ["9/3/18 1:05 PM", "9/14/18 11:59 PM"],
        ["03.09.2018", "14.09.2018"],
        ["2018/09/03", "2018/9/14"],
        ["20180903", "20180914"],
        ["2018-09-03T23:30:00-08:00", "2018-09-14 00:10:00 +0200"],
        ["3 Sep 2018", "14-SEP-18"],
        ["September 3rd, 2018", "Fri, Sep 14, 2018 9:00"],
        ["3. September 2018", "14 sept. 2018"],
        ["2018年9月3日", "2018年9月14日"],
        ["2018-09-03", "14/09/2018"],
        ["43346", "43357.75"],
        ["1535976000", "1536926400"],
        ["1535976000000", "1536926400000"],
    ],
)
def test_dates_as_people_write_them(read, written):
    table = read(with_column("signup_date", written))
    assert feature(table, "signup_date") == [date(2018, 9, 3), date(2018, 9, 14)]


@pytest.mark.parametrize(
    ("override", "month"), [("%d/%m/%Y", 9), ("DD/MM/YYYY", 9), ("dmy", 9), ("%m/%d/%Y", 3)]
)
def test_with_no_day_above_twelve_the_order_is_asked_for(read, override, month):
    text = with_column("joined", ["03/09/2018", "04/10/2018"])
    with refused("ambiguous_date_format", "'03/09/2018' on line 2", "`date_format`"):
        read(text)
    assert feature(read(text, date_format=override), "joined")[0].month == month


def test_both_orders_in_one_column_are_refused(read):
    with refused("ambiguous_date_format"):
        read(with_column("joined", ["13/01/2018", "01/13/2018", "14/02/2018", "02/14/2018"]))


def test_a_year_that_may_come_first_is_asked_about(read):
    text = with_column("joined", [f"24-01-{day}" for day in range(11, 20)])
    with refused("ambiguous_date_format"):
        read(text)
    assert feature(read(text, date_format="ymd"), "joined")[0] == date(2024, 1, 11)


def test_dotted_dates_and_other_date_columns_settle_the_order(read):
    assert feature(read(with_column("joined", ["03.09.2018", "04.10.2018"])), "joined")[0].day == 3
    text = "id,joined,seen\na,03/09/2018,12/25/2018\nb,04/10/2018,12/01/2018\n"
    assert feature(read(text), "joined")[0] == date(2018, 3, 9)


def test_any_pattern_can_be_given(read):
    table = read(with_column("joined", ["03092018", "14092018"]), date_format="%d%m%Y")
    assert feature(table, "joined") == [date(2018, 9, 3), date(2018, 9, 14)]


def test_an_ambiguous_column_is_refused_only_when_it_is_used(read):
    rows = [["a", "2024-01-01", "02/01/2024"], ["a", "2024-02-01", "02/03/2024"]]
    table = read(as_csv([["customer", "order date", "ship date"], *rows]))
    assert table.column("ship date").needs == "date_format"
    with refused("ambiguous_date_format", "'ship date'"):
        customers(table, date="ship date")


def test_spellings_of_a_category_are_one(read):
    written = ["Café Plus", " café plus ", "Cafe\u0301\xa0Plus.", "Café Plus", "NA", "None", "null"]
    assert feature(read(with_column("plan", written)), "plan") == [
        *["Café Plus"] * 4,
        *["NA", "None", None],
    ]


@pytest.mark.parametrize(
    "written",
    [
        ["2026-12", "2027-05"],
        ["Dec 2026", "May 2027"],
        ["December 2026", "mai 2027"],
        ["Dec. 2026", "MAY-2027"],
        ["12/2026", "5/2027"],
        ["2026/12", "2027/05"],
    ],
)
def test_a_month_is_its_first_day(read, written):
    table = read(with_column("cohort", written))
    assert feature(table, "cohort") == [date(2026, 12, 1), date(2027, 5, 1)]


@pytest.mark.parametrize(
    ("written", "kind"),
    [
        (["12.2026", "11.2026"], "number"),
        (["2026.12", "2026.11"], "number"),
        (["13/2026", "00/2026"], "category"),
        (["2011/12", "2012/13"], "category"),
        (["Plan 2026", "Plan 2027"], "category"),
    ],
)
def test_what_only_resembles_a_month_is_no_date(read, written, kind):
    assert read(with_column("cohort", written * 10)).column("cohort").type == kind


def test_months_may_name_columns(read):
    table = read("id,Nov 2026,12/2026\na,1,2\nb,3,4\n")
    assert feature(table, "Nov 2026") == [1, 3]


def test_versions_are_not_dates(read):
    assert feature(read(with_column("app", ["3.2.10", "3.2.11"])), "app") == ["3.2.10", "3.2.11"]


def test_codes_with_leading_zeros_are_categories(read):
    assert feature(read(with_column("branch", ["007", "7", "012"] * 2)), "branch")[:2] == [
        "007",
        "7",
    ]
