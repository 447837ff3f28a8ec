"""From bytes to text."""

import codecs

import charset_normalizer

from knowtrace.core.errors import KnowtraceError, printable, quoted

# What tutors and spreadsheets write. Among more candidates, a short Western text is easily mistaken.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def decoded(name: str, content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8 without a byte order mark, and the encoding that it had."""
    if encoding is None:
        match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
        if match is None:
            raise KnowtraceError(
                f"{name} is not a table, or has an unusual encoding. Give CSV, TSV, Parquet, JSON Lines or xlsx;"
                " name an unusual encoding with --encoding, for example --encoding cp1251 (in Python, encoding=)."
            )
        encoding = match.encoding
        if encoding == "utf_8":
            return content.removeprefix(codecs.BOM_UTF8), "utf-8"
    try:
        return content.decode(encoding).encode().removeprefix(codecs.BOM_UTF8), codecs.lookup(encoding).name
    except (LookupError, UnicodeError) as error:
        raise KnowtraceError(
            f"{name} cannot be read with encoding {quoted(encoding)}: {printable(str(error))}."
        ) from None
