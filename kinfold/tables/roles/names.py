"""What column names say. Each list of patterns runs from the surest to the weakest."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from kinfold.tables.roles.glossary import in_english

_KEY = "(id|ids|no|num|number|key|code|ref|reference|uuid|guid)"
_PERSON = "(customer|cust|client|household|member|subscriber|shopper|buyer)"
_ITEM = "(product|prod|item|lineitem|article|variant)"
_SALE = "(order|invoice|transaction|trans|txn|tx|purchase|sales?|payment|receipt|basket|booking)"
_WHEN = "(date|datetime|time|timestamp|ts|dt|day|at|on)"
_MAIL = "e?mail(address)?"

CUSTOMER = (
    f"{_PERSON}unique{_KEY}",
    f"{_PERSON}{_KEY}|(id|no|num|code){_PERSON}|cid|客户(id|编号)|顧客id",
    f"(user|contact|person|patient|donor|player|visitor|guest|lead|rider|passenger|student){_KEY}"
    "|uid|customeruser(id)?",
    f"(account|acct|company|organi[sz]ation|loyalty|loyaltycard){_KEY}",
    f"{_PERSON}|user|username|account|acct",
)
OWN_KEY = ("(record|hsobject|unique|external)id|id|uuid|guid",)
CONTACT = (
    f"({_PERSON}|user|billing|contact)?{_MAIL}(billing)?",
    f"({_PERSON}|account|company)name|company",
)
ORDER = (
    f"(order|invoice|basket|receipt|bill|ticket|cart){_KEY}",
    f"{_SALE}{_KEY}|order|invoice|basket|receipt",
)
SALE_DATE = (
    f"{_SALE}(created|placed|purchased?)?{_WHEN}(utc)?|(ordered|purchased|sold){_WHEN}"
    f"|date(of)?{_SALE}",
)
DATE = (
    *SALE_DATE,
    "closed?date",
    f"(created?{_WHEN}?|datecreated|date|datetime|timestamp|time|day|data)(utc|gmt)?",
    f"(paid|processed|event|billing|billed|bill|charge|issued?|posting|document){_WHEN}(utc)?",
    "(billing)?periodstart(date)?(utc)?",
)
AMOUNT = (
    "(line|lineitem|item|row)(total|amount|subtotal|revenue|value)|extendedprice",
    "(net|gross|total)?(sales?|revenue|amount|amt|spend|spent)(value|amount)?"
    f"|{_SALE}(amount|amt)|totalprice|金额",
    f"({_SALE}|grand|net)?(total|value)(amount|value|paid|cost)?|subtotal|paid|amountpaid",
)
ORDER_TOTAL = ("(order|grand|invoice)?total(amount|value|paid)?|order(amount|value)|subtotal",)
PLAIN_KEY = (f"{_KEY}|(order)?name",)
QUANTITY = (f"({_ITEM}|order)?(quantity|qty|units)(ordered|sold)?",)
UNIT_PRICE = (
    f"(net|gross)?(unit|{_ITEM})price|price(each|perunit)|itemcost|unitamount",
    "(net|gross|list|retail)?price",
)
REFUNDED = (f"(amount|total|order)?refund(ed|s)?(amount|total)?|{_SALE}refundamount",)
STATUS = (
    f"({_SALE}|financial|line|document|event)?(status|type)|(order|payment)state|(deal)?stage(name)?",
    f"(is)?(cancell?ed|refund(ed)?|return(ed)?|void(ed)?)({_WHEN}|flag)?",
)
PRODUCT = (
    f"{_ITEM}{_KEY}|{_ITEM}?sku{_KEY}?|stockcode|upc|ean|gtin|asin|isbn|barcode|(id|code){_ITEM}",
    f"{_ITEM}(s|name|title|description|purchased)?|商品",
)
DESCRIPTION = ("description",)
LABEL = (PRODUCT[1], *DESCRIPTION)
CATEGORY = (
    f"{_ITEM}?(division|department|dept|family|line(?<!^line))(name|desc|id)?",
    f"({_ITEM}|main|parent|top)?(category|categories|cat|aisle"
    "|commodity)(name|desc|id|code|l?[0-9]|level[0-9])?|(level|l)[0-9]",
    f"{_ITEM}?sub(category|cat|commodity|department|class|group)(name|desc|id)?"
    f"|{_ITEM}(group|class)",
    f"{_ITEM}type",
)
_SUBJECT = f"({_PERSON}|user|account|subscription|membership|contract)?"
_OUTCOME = f"{_SUBJECT}(label|flag|status|value|ind|indicator|yn|target|[0-9]+d(ays)?)?"
LEFT = (
    f"{_SUBJECT}(is|has|did|will|target)?(churn(ed|er)?|attrition|attrited){_OUTCOME}",
    f"{_SUBJECT}(is|has)?(exited|left|leaver?|lost|cancell?ed|terminated|lapsed|defected|inactive"
    f"|流失){_OUTCOME}",
)
GONE = (f"{_SUBJECT}(is)?(cancell?ed|terminated|inactive|deactivated|deleted|closed){_OUTCOME}",)
_LEAVING = "(churn(ed)?|attrition|cancel(l?ed|l?ation)?|terminat(ed|ion)|exit|left|deactivated)"
LEFT_ON = (f"{_SUBJECT}({_LEAVING}{_WHEN}|date(of)?{_LEAVING})(utc)?",)
STAYED = (
    f"{_SUBJECT}(is|has|still)?(retained|retention|stayed|renewed|no[nt]?churn(ed)?){_OUTCOME}",
    f"{_SUBJECT}(is|still)?active{_OUTCOME}|(is)?still(an?)?{_PERSON}",
)
STANDING = (f"{_SUBJECT}(status|state|outcome)|lifecyclestage",)
RECURRING_REVENUE = (
    "(current|total)?(mrr|arr)(amount)?|(monthly|annual)?recurringrevenue|arpu"
    "|monthly(charges?|fees?|revenue|bill|spend|payment|price|amount|premium)"
    "|subscription(fee|price|amount)|annual(fee|premium|contractvalue)",
)
_TERM = "(subscription|sub|membership|member|contract|plan|service|account|customer|policy)?"
_JOINING = "(signup|signedup|join(ed|ing)?|regist(ered|ration)|enroll?(ed|ment)|acqui(red|sition))"
_STARTING = "(start(ed|s)?|begin|activat(ed|ion)|subscribed|commence(d|ment)|effective|open(ed)?)"
_ENDING = (
    "(end(ed|s)?|expir(y|es|ed|ation)|closed|closure|deleted|stop(ped)?|valid(to|until|through))"
)
_QUITTING = f"({_LEAVING}|unsubscribed|leav(e|ing)|laps(e|ed)|resign(ed|ation)|departure|lost)"
START = (
    f"{_TERM}({_STARTING}{_WHEN}?|date(of)?{_STARTING}|validfrom)(utc)?|{_STARTING}{_TERM}",
    f"{_TERM}({_JOINING}{_WHEN}?|date(of)?{_JOINING}|since)(utc)?"
    f"|first(payment|paid|invoice|billing|charge){_WHEN}?",
    f"{_TERM}(creat(ed?|ion){_WHEN}?|datecreat(ed|ion))(utc)?",
)
END = (
    f"{_TERM}({_QUITTING}{_WHEN}?|date(of)?{_QUITTING})(utc)?",
    f"{_TERM}({_ENDING}{_WHEN}?|date(of)?{_ENDING})(utc)?|{_ENDING}{_TERM}",
)
_PERIOD = "(current|billing|service|invoice|subscription)?(period|term|cycle)"
PERIOD_START = (
    f"{_PERIOD}(start|begin|from)s?{_WHEN}?(utc)?",
    f"(snapshot|report(ing)?|billing|calendar|year)?(month|week|period){_WHEN}?|snapshot{_WHEN}",
)
PERIOD_END = (
    f"{_PERIOD}(end|to|until)s?{_WHEN}?(utc)?|paid(through|until|to)"
    f"|(next(billing|payment|renewal|charge|invoice)|renewal|renews){_WHEN}?(utc)?",
    END[1],
)
TRIAL_END = (f"trial(end(s|ed)?|expir(y|es|ed)|until){_WHEN}?(utc)?",)
MONTH = (
    f"{_TERM}(snapshot|report(ing)?|billing|calendar|year|invoice|usage|activity|cohort"
    f"|{_JOINING}|{_STARTING}|{_QUITTING}|{_ENDING})?(month|period)(year|start|end)?|yyyymm",
)
_LAST_SEEN = "last(login|seen|active|activity|visit|used)"
# These name a day or, like `lost` and `first_payment`, perhaps an amount.
MAYBE_DATE = (*START, *END, *PERIOD_START, *PERIOD_END, *TRIAL_END, *MONTH, _LAST_SEEN)
INTERVAL = (
    "(billing|bill|payment|subscription|plan|recurring|renewal)?"
    "(interval|cycle|frequency|cadence|periodicity)(months|days|unit|type)?",
    "(billing|bill|subscription|plan|contract)(period|term|length|duration)(in)?(months|days|unit)?"
    "|billing(type)?|term(months)?",
)
PLAN = (
    "(subscription|membership|billing|price|rate)?(plan|tier|product|package)(name|type|id)?",
    "(subscription|membership|contract)(type|name)?|description",
)
SUBSCRIPTION_ID = (f"(subscription|sub|contract|membership|policy){_KEY}",)
PERIOD_PRICE = (
    "(subscription|plan|membership|billing|recurring|contract)?(cost|fee|price|dues|rate|premium)",
)
CAPTURED = ("(is)?captured",)
PAID = (f"(was|is|has)?{_TERM}paid(flag)?", *CAPTURED)
SETTLED = ("(fully)?paid(infull)?|settled|succeeded|success(ful)?|completed?|collected",)
ON_TRIAL = ("(is|in|on)?(free)?trial(ing)?(flag)?",)
WILL_END = ("cancel(s)?atperiodend|(is)?(nonrenewing|cancell?ationpending|pendingcancell?ation)",)
ROW_NUMBER = ("(row|line|serial|s|sr|sl)(id|no|num|number|index)|row|index|idx|(unnamed|column).*",)

# These are searched for among a name's words.
KEY_WORDS = re.compile(r"\b(ids?|uuid|guid|key|code|sku)$|^id\b|^(?!.*\bof\b).+ (number|ref)$")
DATE_WORDS = re.compile(r"date|datum|timestamp|\b(at|on|since|created|dob|joined|time)$")
NOT_SALE_WORDS = re.compile(
    r"\b(last|first|latest|birth|dob|sign|signup|join|joined|since|start|end|regist\w+|renewal"
    r"|updated|modified|ship\w*|deliver\w*|due|expir\w+|cancel\w*|churn\w*|refund\w*)\b"
)
_NOT_THE_SALE_WORDS = re.compile(
    r"discount|tax|vat\b|ship|freight|deliver|refund|balance|tip\b|coupon|credit|remaining"
)
MONEY_WORDS = re.compile(r"\b(amount|amt|revenue|price|spend|spent|paid|mrr)\b|^purchase$")
_SUM_WORDS = re.compile(r"\b(sum|(sub)?total|sales|value|gross|net|collected)$")
_BESIDE_WORDS = re.compile(r" (with|after|before|less|net of|ex|excl\w*|incl?\w*|in) .*")
NET_WORDS = re.compile(r"\b(net|captured|(with|after|less) discounts?|(ex|excl\w*) (tax|vat))\b")
GROSS_WORDS = re.compile(r"\b(gross|cost|before discounts?|(with|incl?\w*) (tax|vat))\b")
FEE_WORDS = re.compile(r"^(?!.*(ship|deliver|tax)).*\b(fees?|commission)$")
CURRENCY = re.compile(r"\bcurrency\b")
CONVERTED_WORDS = re.compile(r"\b(converted|base|usd|eur|gbp|(company|home|shop) currency)\b")
PARTY_WORDS = re.compile(
    rf"\b({_PERSON}|company|organi[sz]ation|account|contact|loyalty|card|phone|(full|billing) name)"
    rf"( ({_KEY}|nbr|name))?$"
)
STAFF_WORDS = re.compile(r"\b(owner|rep|agent|staff|employee|seller|manager|ship\w*|parent)\b")
ACTIVITY_WORDS = re.compile(r"\b(last|latest|recent|updated|modified)\b")
NOT_START_WORDS = re.compile(
    r"\b(last|latest|recent|updated|modified|birth\w*|dob|born|next|end\w*|renew\w*|due|expir\w+"
    r"|cancel\w*|churn\w*|snapshot|export\w*|order|purchase)\b"
)
NOT_PERIOD_END_WORDS = re.compile(
    r"\b(due|paid (at|on|date)|ship\w*|deliver\w*|updated|modified)\b"
)
RUNNING_TOTAL_WORDS = re.compile(
    r"\b(total (paid|spen[dt]|revenue|charges)|lifetime|ltv|clv|cumulative|to date|ytd)\b"
)
TENURE_WORDS = re.compile(
    r"tenure|(months|days) (active|subscribed|as|with|since (sign|join|start))"
)
OTHER_MATTER_WORDS = re.compile(rf"\b({_SALE}|{_MAIL}|ticket|case|deal|lead|card|marketing)\b")
OUTCOME_WORDS = re.compile(r"churn|attrit|cancel|terminat|\b(exit|lost|leaving)\b")
CHURN_WORDS = re.compile(r"^(?!.*(risk|score|pred|prob|prev|prior|before|model)).*(churn|attrit)")
PERSONAL_WORDS = re.compile(
    r"^((first|last|full|middle|given|family|customer|contact|user|account|company"
    r"|billing|shipping|display|nick) ?)*(name|surname)$"
    r"|\b(e ?mail|phone|mobile|telephone|fax|address|street|zip|zipcode|postcode|postal|ssn"
    r"|iban|ip|url|website)( ?(number|no|address|code|line)? ?[0-9]?)?$"
)


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """`CustomerID`, `customer_id` and `Customer  Id (CRM)` all give `customer id`."""
    name = re.sub(r"(?<=\S)\s*[(\[].*[)\]]$|__c$", "", name[:500])
    name = name.replace("#", " no ").replace("°", "o ")
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", "".join(letters).casefold()))


@lru_cache(maxsize=4096)
def all_words(name: str) -> str:
    """In English, and with those in brackets: `Total (Base)` gives `total base`."""
    return in_english(words(re.sub(r"[][()]", " ", name)))


def comparable(name: str) -> str:
    """A name without its case, spaces and punctuation, for matching it with another."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def by_comparable(names: Iterable[str]) -> dict[str, str | None]:
    """Each name under its `comparable` form; None where several share one."""
    found: dict[str, str | None] = {}
    for name in names:
        key = comparable(name)
        found[key] = None if key in found else name
    return found


@lru_cache(maxsize=4096)
def _readings(name: str) -> tuple[str, ...]:
    """The name in English, without spaces. A foreign one may have its words in either order."""
    written = words(re.sub(r"^(properties|fields|attributes)\.", "", name))
    written = re.sub(r" (usd|eur|gbp)$", "", written)
    english = in_english(written).split()
    orders = [english] if english == written.split() else [english, english[::-1]]
    return tuple("".join(order) for order in orders)


@lru_cache(maxsize=4096)
def rank(name: str, patterns: tuple[str, ...]) -> int | None:
    """The first pattern that the whole name matches, or its last part in `properties.email`."""
    readings = _readings(name)
    return next(
        (i for i, pattern in enumerate(patterns) for it in readings if re.fullmatch(pattern, it)),
        None,
    )


def says(name: str, patterns: tuple[str, ...]) -> bool:
    return rank(name, patterns) is not None


def mentions(name: str, pattern: re.Pattern[str]) -> bool:
    return pattern.search(in_english(words(name))) is not None


def is_money(name: str) -> bool:
    """Whether it may be the worth of a sale. `sum with discount` may, and `discount sum` not."""
    subject = _BESIDE_WORDS.sub("", in_english(words(name)))
    is_worded = MONEY_WORDS.search(subject) or _SUM_WORDS.search(subject)
    return bool(is_worded) and not _NOT_THE_SALE_WORDS.search(subject)
