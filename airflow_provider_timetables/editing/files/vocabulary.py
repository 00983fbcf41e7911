"""Words in the headings, names and notes of people's files."""

from __future__ import annotations

import re

from ...sources.columns import words_of


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NOTES = _words(
    "name names title label summary subject description desc text occasion event holiday festival reason "
    "note notes comment comments remark remarks memo detail details info information "
    "link url uri website source reference ref ticket id uid guid uuid "
    "created updated modified author owner organizer attendees "
    # Calendar programs and public lists write these, which say nothing about work.
    "reminder private priority sensitivity bunting fixed showtimeas launch "
    "anlass bezeichnung beschreibung bemerkung kommentar hinweis notiz titel feiertagsname "
    "nom libellé libelle intitulé fête commentaire remarque nombre descripción descripcion motivo nota notas "
    "nome descrição descrizione naam omschrijving namn navn nimi nazwa opis név megnevezés "
    "название наименование описание комментарий примечание "
    "名称 名稱 名前 备注 備註 備考 祝日名 休日名称 节日 이름 명칭"
)
# "store id" and "state name" have other words, and so tell rows apart.
_QUALIFIERS = _words(
    "local english official short long full more public bank row record at by on off last date time year "
    "required optional meeting the of de du jour férié ferie 国民の祝日"
)

WEEKDAY_HEADINGS = _words("weekday dow wochentag jour día dia giorno weekdag veckodag недели 曜日 星期 요일")
MONTH_HEADINGS = _words("month monat mois mes mês mese maand месяц")
DATE_WORDS = (
    _words(
        "date day days week weeks month months quarter half year weekday weekend period fiscal calendar iso "
        "number num no nbr name short long abbr key id of in is the first last start end begin leap epoch "
        "dow doy fy yyyy mm dd yyyymm yyyymmdd"
    )
    | MONTH_HEADINGS
)

NO_DAY_OFF = re.compile(
    r"(?<!non[- ])(?<!not a )\bwork(ing)?[- ]?(day|saturday|sunday)|\bhalf[- ](day|holiday)"
    r"|\bshort(ened)? (work|day)"
    r"|\bearly clos|\bclos(es?|ed|ing) (early|at|from \d)|\bmake-?up (work|day)|\bobservance\b"
    r"|\bрабоч\w+ (день|суббот|воскрес)|\bсокращ[её]н|\bпредпраздн|\bробоч\w+ (день|субот)|\bскорочен"
    r"|\bработен ден|\bжұмыс күні|\blühendatud|\btööpäev|\bdarba ?diena|\bsaīsināt|\bsutrumpint|munkanap"
    r"|\bdzień (roboczy|pracujący)|\bzi lucrătoare|\byarım gün|\barifesi|\blàm bù"
    r"|上班|半天|半日|出勤日|근무일"
    r"|\bhalbe[rn]? \w*tag|\bhalbtag|\barbeitstag|\bdemi-journée|\bjour (ouvré|travaillé)|\bmedia jornada"
    r"|\bmedio día|\bdía laborable|\bmeio (período|expediente)|\bmezza giornata|\bhalve dag|\bhalvdag",
    re.I,
)
"""A day that is worked, wholly or in part. Countries that move or shorten working days list these too."""
CANCELLED = re.compile(
    r"\b(cancell?ed|abgesagt|storniert|annulée?|cancelad[oa]|annullat[oa]|отмен[её]н)", re.I
)


def is_note(heading: str) -> bool:
    """A name, a note, a link or an id. Two letters may stand for a language."""
    words = words_of(heading).split()
    if "".join(words) in _NOTES:
        return True
    rest = {word for word in words if word not in _NOTES and word not in _QUALIFIERS and len(word) != 2}
    return not rest and bool(_NOTES.intersection(words) - {"holiday", "event"})
