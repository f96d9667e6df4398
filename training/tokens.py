"""The English output tokens and the phone set."""

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
TEENS = (
    "ten", "eleven", "twelve", "thirteen", "fourteen",
    "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
)  # fmt: skip
TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
MODIFIERS = (
    "oh", "niner", "hundred", "thousand", "and", "point",
    "decimal", "minus", "negative", "double", "triple",
)  # fmt: skip
COMMANDS = ("enter", "delete", "clear", "repeat", "wake", "sleep", "yes", "no")
# No real recording of a probe is trained on, so its accuracy on people shows how far to trust
# the words that have few or none.
PROBES = ("marvin", "sheila")

BLANK, UNKNOWN, FIRST_WORD = 0, 1, 2
WORDS = (*DIGITS, *TEENS, *TENS, *MODIFIERS, *COMMANDS, *PROBES)
TOKEN_INDICES = {word: index for index, word in enumerate(WORDS, FIRST_WORD)}
TOKEN_INDICES["o"] = TOKEN_INDICES["oh"]

PHONES = (
    "AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER", "EY",
    "F", "G", "HH", "IH", "IY", "JH", "K", "L", "M", "N", "NG", "OW", "OY",
    "P", "R", "S", "SH", "T", "TH", "UH", "UW", "V", "W", "Y", "Z", "ZH",
)  # fmt: skip
PHONE_INDICES = {phone: index for index, phone in enumerate(PHONES, 1)}  # 0 is the blank

# Fillers, and words that sound like a token.
_DISTRACTOR_TEXT = (
    "um uh sorry wait okay the hello thanks what right hero when run want who tool tea try "
    "through more door far form fine fire hive sick sit fix heaven second hate eat mine night "
    "line go all paint join under any center delay here clean trouble table simple minutes mind "
    "complete near cheer winter entry pint first third fifth dirty plenty martin shield half "
    "quarter dot dash plus next back cancel zebra once week make sweep slip elite retreat "
    "window banana minor native decibel late weight steep actually"
)
DISTRACTORS = _DISTRACTOR_TEXT.split()
