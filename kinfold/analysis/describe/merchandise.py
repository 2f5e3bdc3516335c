"""The names of products and categories: which of them mean something, and what they share."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from kinfold.analysis.describe.wording import plain_words, shortened

_CHARGE = re.compile(
    r"(.* )?(postage|shipping|delivery|freight|surcharge|commission|discount|adjustment|vat|tax"
    r"|(bank|card|service|handling|processing|transaction|booking|payment|amazon) (fee|charge))"
    r"( (cost|fee|charge|protection|insurance))?s?"
    r"|(shipping|delivery|postage|discount) (to|for|code|and|dhl|ups|standard|express)\b.*"
)
_FILLER = re.compile(
    r"\b(unknown|other|misc|miscellaneous|uncategori[sz]ed|none|default|manual|custom|amount|item"
    r"|carriage|fee|tip|coupon|voucher|refund|rounding|and|n a|no commodity description"
    r"|versand(kosten)?|porto|livraison|frais de port|(gastos de )?env[ií]o|frete|spedizione"
    r"|verzendkosten)s?\b"
)
_EMPTY = re.compile(
    r"and|for|the|with|set|pack|small|medium|large|size|assorted|design|new"
    r"|black|blue|brown|green|gr[ae]y|ivory|pink|purple|red|white|yellow"
)
_LEAST_PRODUCTS = 3  # that share a word


def is_merchandise(name: str) -> bool:
    """Nobody chooses postage, a discount or "Miscellaneous"."""
    words = " ".join(re.findall(r"[^\W_]+", name.casefold()))
    return bool(_FILLER.sub("", words).strip()) and not _CHARGE.fullmatch(words)


def themes(names: Sequence[str]) -> dict[tuple[str, ...], list[int]]:
    """The words, and pairs of words, that several products' names share, with those products."""
    holders = defaultdict(list)
    for product, name in enumerate(names):
        words = re.findall(r"[\w'-]+", name.lower()) if is_merchandise(name) else []
        for theme in dict.fromkeys([*zip(words), *pairwise(words)]):
            holders[theme].append(product)
    return {
        theme: products
        for theme, products in holders.items()
        if len(products) >= _LEAST_PRODUCTS and all(map(_tells, theme))
    }


def _tells(word: str) -> bool:
    return len(word) > 2 and not re.search(r"\d", word) and not _EMPTY.fullmatch(word)


def coded_words(column: str, code: str) -> str:
    """A bare number needs a noun: "aisle 24" under `aisle_id` or `store_aisle`."""
    nouns = re.findall(r"\b(?!id\b|code\b|number\b)[^\W\d]{3,}", plain_words(column).lower())
    return " ".join([*nouns[-1:], code])


def product_words(name: str) -> str:
    """Catalogues often shout. Codes keep their case."""
    shouted = name.isupper() and len(name) > 3
    words = (
        word.lower() if shouted and not re.search(r"\d", word) else word for word in name.split()
    )
    return shortened(" ".join(words))
