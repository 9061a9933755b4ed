"""What the usual names of folders and files say about what they hold."""

import re

MASK = r"masks?|labels?|ann|annotations?|gts?|ground[_ -]?truths?|seg|segmentations?(class)?"
_SUBSET = r"train(ing)?|val(id(ation)?)?|test(ing)?"
_OTHER = r"imgs?|images?|jpegimages|pics?|pictures?|photos?|frames?|data(set)?|raw|dir|png|jpe?g"
_KIND = r"binary|pixel|semantic|target|map"

MASK_FOLDER = re.compile(rf"((.*[_ -])?|{_SUBSET})({MASK})([_ -].*|{_SUBSET}|{_OTHER}|\d*)|targets?", re.I)
MASK_WORD = re.compile(rf"[_. -]({MASK})$|^({MASK})[_. -]", re.I)
"""At either end of a file's stem."""

_GENERIC = re.compile(rf"(({MASK}|{_SUBSET}|{_OTHER}|({_KIND})s?)[_ -]?){{1,4}}\d*", re.I)
_BATCH = re.compile(
    r"(day|week|shift|batch|lot|coil|run|line|cam(era)?|part|set)[_ -]?\d.*|20\d\d[_.-]?\d\d.*", re.I
)
_GOOD = re.compile(
    r"(.*[_ -])?(good|ok|free|normal|non?[_ -]?defect(s|ive)?|양품|정상|良品|正常)([_ -](images?|parts?))?"
    r"|(good|ok)[_ -](front|back|top|bottom|left|right|side|samples?|\d+)|pass(ed)?|合格",
    re.I,
)
_BAD = re.compile(
    r"ng|nok|not[_ -]?(ok|good)|bad|fail(ed)?|rejects?|defect(s|ive)?|anomaly|불량|不良品?", re.I
)
_DENIED = re.compile(r"(.*[_ -])?(not?|non|n|ab)[_ -](good|ok|free|normal).*", re.I)


def is_generic(name: str) -> bool:
    """Says no more than `images` or `train_masks`."""
    return bool(_GENERIC.fullmatch(name))


def is_batch(name: str) -> bool:
    """Says when or where the images were taken, as `day1` and `2026-03-01` do."""
    return bool(_BATCH.fullmatch(name))


def is_bad(name: str) -> bool:
    """Says that parts are defective, but not how."""
    return bool(_BAD.fullmatch(name))


def is_good(name: str) -> bool:
    return bool(_GOOD.fullmatch(name)) and not _DENIED.fullmatch(name)
