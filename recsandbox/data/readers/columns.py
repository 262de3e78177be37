"""Finding columns by their usual names, or by the names and positions that a config gives."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

Name = str | int
"""A column's name, or its position counted from 1."""

SLATE_NAMES = "articleidsinview impressions slate shown shownitems shownids itemids"
CLICKED_NAMES = "articleidsclicked clickedids clickeditems"
USUAL_NAMES = {
    "user_id": "userid user uid reviewerid customerid customer visitorid memberid useridx personid "
    "householdid householdkey clientid accountid shopperid playerid",
    "item_id": "articleidsinview itemid movieid parentasin asin productid item iid movie product "
    "bookid isbn songid trackid articleid businessid gameid animeid videoid contentid sku itemidx "
    f"artistid stockcode gametitle newsid recipeid venueid placeid appid {SLATE_NAMES}",
    "rating": "rating overall stars ratings score bookrating userrating",
    "timestamp": "timestamp unixreviewtime timems time datetime date ts createdat ratedat eventtime "
    "eventdate impressiontime invoicedate tdat",
    "session_id": "sessionid session usersession basketid invoiceno orderid impressionid",
    "event": "event eventtype eventname action actiontype behavior behaviour behaviortype "
    "interactiontype",
    "watched": f"watched clicked click isclick isclicked iswatched viewed isview {CLICKED_NAMES}",
    "liked": "liked like islike isliked",
    "position": "position slot rank pos",
    "value": "value salesvalue revenue price unitprice",
    "propensity": "propensity propensityscore pscore",
    "random": "random israndom isrand randomised randomized",
    "title": "title movietitle name moviename itemname productname booktitle",
    "genres": "genres genre class categories categorystr category productcategory tags tag",
    "description": "description summary overview plot abstract",
    "year": "year releaseyear",
    "available_from": "availablefrom availableat publishedat published publishtime publishdate "
    "releasedate releasedat releasetime released launchdate uploaddt uploaddate createdat createdatts",
    "available_until": "availableuntil availableto expiresat expires expiry expirydate removedat",
    "rank": "rank position",
    "score": "score scores prediction predictedrating",
}


@dataclass(frozen=True)
class Layout:
    """The columns to look for."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    mapped: Mapping[str, Name] = field(default_factory=dict)
    """The user's own name for any of them. An empty name rules the column out."""
    lenient: Sequence[str] = ()
    """Those whose mapped name was meant for another table, and so is only tried first."""
    is_log: bool = False
    """Whether a file may have no header, and start with the user and the item."""

    def match(self, header: Sequence[object]) -> dict[str, int]:
        """The position in `header` of each column that it has."""
        found: dict[str, int] = {}
        # What the user named comes first, so that no usual name takes its column.
        for role in sorted((*self.required, *self.optional), key=lambda r: r not in self.mapped):
            free = [at for at in self._candidates(role, header) if at not in found.values()]
            if free:
                found[role] = free[0]
        return {role: found[role] for role in (*self.required, *self.optional) if role in found}

    def missing(self, header: Sequence[object]) -> list[str]:
        """The required or mapped columns that `header` lacks."""
        named = [r for r in self.optional if self.mapped.get(r) and r not in self.lenient]
        found = self.match(header)
        return [role for role in (*self.required, *named) if role not in found]

    def _candidates(self, role: str, header: Sequence[object]) -> list[int]:
        names, given = [plain(name) for name in header], self.mapped.get(role)
        no_header = all(isinstance(name, int) for name in header)
        if isinstance(given, int):
            own = [given - 1] * (given <= len(names) and (no_header or role not in self.lenient))
        else:
            own = [at for at, name in enumerate(names) if given and name == plain(given)]
        if given == "" or (given is not None and role not in self.lenient):
            return own
        if no_header:
            return own + list(range(len(names))) * (role in self.required)
        usual = USUAL_NAMES.get(role, plain(role)).split() + ["id"] * (self.required == (role,))
        exact = [names.index(name) for name in usual if name in names]
        ids = tuple(name for name in usual if name.endswith("id") and len(name) > 5)
        ending = [at for at, name in enumerate(names) if name.endswith(ids)]  # click_article_id
        return own + exact + ending * (len(ending) == 1 and role in self.required)


def plain(name: object) -> str:
    """'User ID', 'userId' and RecBole's 'user_id:token' are all 'userid'."""
    return _plain(str(name))


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.lower())
