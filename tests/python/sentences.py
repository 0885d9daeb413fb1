"""Sentences in many scripts, and then awkward ones."""

SENTENCES = [
    "The whimbrel's long, down-curved bill probes the mud; they've counted 12,345 of them.",
    "WE'LL meet at 10:30pm (maybe) - bring $20.50 & an e-mail_address@example.org!",
    "Der Regenbrachvogel überfliegt große Straßen, wenn die Flüsse zufrieren.",
    "À l'aube, le courlis corlieu s'envole\u00a0: « où ça\u202f? » Œuvre naïve…",
    "Chim choắt mỏ cong bé sống ở những bãi bồi ven biển Việt Nam.",
    "İstanbul'da ılık bir sabah; KIYI ÇULLUĞU uçtu.",
    "Средний кроншнеп зимует на побережьях, а гнездится ещё севернее.",
    "Ο ΣΙΓΛΙΓΟΥΡΟΣ είναι παρυδάτιο πτηνό της ακτής.",
    "中杓鹬是一种涉禽，迁徙时经过沿海滩涂。𠮷野家",
    "チュウシャクシギは干潟でカニを食べます。ｶﾞｷﾞ ＡＢＣ１２３　㍿",
    "중부리도요는 갯벌에서 먹이를 찾는다. \u1112\u1161\u11ab\u1100\u1173\u11af",
    "يعيش الكَرَوان الصغير على الشواطئ، ويهاجر ٣ مرات؟ ﷺ",
    "חרמשון קטן חוֹרֵף בחופי הים.",
    "छोटा गुलिंदा समुद्र के किनारे क्षेत्रों में रहता है।",
    "นกอีก๋อยเล็กหากินตามชายฝั่งน้ำตื้น",
    "Emoji: 🐦 👩\u200d👩\u200d👧 👍🏽 🇫🇮 ❤\ufe0f, ﬁne ½ ² Ⅷ ™ e\u0301 a\u0323\u0302 ǅ",
    "def f(x):\n\tif x >= 0x1F:\r\n        return [x**2]  # ok\n\n",
    "  two  spaces,\ttab\x0b\x0c\x85\u2028\u2003"
    "zero\u200bwidth soft\u00adhyphen\x00\x07\ufffd\ufeff ",
    "x" * 101 + " " + "a" * 100 + " ▁marked ##piece",
    "",
    "zero\x00",
    " ",
]
