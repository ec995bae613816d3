"""Studies, participants and answers. When a method returns, what it wrote is committed."""

import secrets
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from models.errors import UserError
from studio.study.database import DatabaseError, connect_database
from studio.study.design import Case, Question, Study, format_participant_code
from studio.study.erasure import purge_deleted_rows
from studio.study.schema import answers, participants, stimuli, studies
from studio.study.settings import StudySettings

type Stimuli = Mapping[tuple[int, str], bytes]
"""PNG files, keyed by case index and role: `content`, `style` or a method's index."""


@dataclass(frozen=True)
class Participant:
    ticket: str
    """The secret token that authenticates the participant's requests."""
    seat: int
    """The zero-based registration index, which determines the question order."""
    answer_count: int
    is_finished: bool


class StudyStore:
    """The queries on one study database. `location` and `create` are as for `connect_database`."""

    def __init__(self, location: str | None = None, *, create: bool = True) -> None:
        self.engine = connect_database(location, create=create)
        weakref.finalize(self, self.engine.dispose)

    def close(self) -> None:
        self.engine.dispose()

    def add_study(self, study: Study, png_files: Stimuli) -> None:
        study_row = asdict(study) | {"settings": study.settings.model_dump(), "seats_taken": 0}
        stimulus_rows = [
            {"study": study.address, "case_index": case_index, "role": role, "png": png}
            for (case_index, role), png in png_files.items()
        ]
        try:
            with self.engine.begin() as connection:
                connection.execute(studies.insert(), study_row)
                connection.execute(stimuli.insert(), stimulus_rows)
        except sa.exc.IntegrityError as error:
            raise UserError(f"there is a study called {study.name!r} already: choose another name") from error

    def list_studies(self) -> list[Study]:
        return [_parse_study_row(row) for row in self._fetch_rows(studies.select().order_by(studies.c.name))]

    def get_study(self, name: str) -> Study:
        study_by_name = {study.name: study for study in self.list_studies()}
        if name not in study_by_name:
            raise UserError(f"no study is called {name!r}; the database has: {', '.join(study_by_name) or 'none'}")
        return study_by_name[name]

    def find_study_by_address(self, address: str) -> Study | None:
        return next(map(_parse_study_row, self._fetch_rows(studies.select().where(studies.c.address == address))), None)

    def update_settings(self, study: Study, settings: StudySettings) -> None:
        """Replace the settings. `criterion_names` and `attention_check` are immutable after the first registration."""
        update = studies.update().where(studies.c.address == study.address).values(settings=settings.model_dump())
        if (
            settings.criterion_names != study.settings.criterion_names
            or settings.attention_check != study.settings.attention_check
        ):
            update = update.where(studies.c.seats_taken == 0)
        with self.engine.begin() as connection:
            if not connection.execute(update).rowcount:
                raise UserError(
                    f"{study.name} has participants, so its criteria's English names, their order and its attention "
                    "check are fixed: create a new study to change them"
                )

    def get_stimulus(self, address: str, case_index: int, role: str) -> bytes | None:
        query = sa.select(stimuli.c.png).filter_by(study=address, case_index=case_index, role=role)
        return next((row.png for row in self._fetch_rows(query)), None)

    def register_participant(self, study: Study, identity: str, prolific_id: str, language: str) -> Participant:
        """Record consent and assign the next seat. The call is idempotent for each `identity`."""
        next_seat = studies.update().filter_by(address=study.address).values(seats_taken=studies.c.seats_taken + 1)
        with suppress(sa.exc.IntegrityError), self.engine.begin() as connection:
            row = {
                "ticket": secrets.token_hex(16),
                "study": study.address,
                "identity": identity,
                "seat": connection.execute(next_seat.returning(studies.c.seats_taken)).scalar_one() - 1,
                "prolific_id": prolific_id,
                "language": language,
                "consent": getattr(study.settings.consent, language),
                "consented_at": time.time(),
            }
            connection.execute(participants.insert(), row)
        participant = self.find_participant(study, identity=identity)
        assert participant
        return participant

    def find_participant(self, study: Study, **column_values: str) -> Participant | None:
        """Return the participant with the given `ticket` or `identity`, or None."""
        answer_count = sa.select(sa.func.count()).where(answers.c.ticket == participants.c.ticket).scalar_subquery()
        query = sa.select(participants.c.ticket, participants.c.seat, answer_count, participants.c.comment.is_not(None))
        conditions = [participants.c[column] == value for column, value in column_values.items()]
        rows = self._fetch_rows(query.where(participants.c.study == study.address, *conditions))
        return Participant(*rows[0]) if rows else None

    def record_answer(self, participant: Participant, step: int, question: Question, values: list[int]) -> None:
        """Store `values`, the rank or score at each position. A repeated submission of `step` is ignored."""
        passed = all(values[position] == expected for position, expected in question.expected_values.items())
        row = {
            "ticket": participant.ticket,
            "step": step,
            "case_index": question.case_index,
            "criterion": question.criterion,
            "shown": question.method_indices,
            "given": values,
            "passed": passed if question.expected_values else None,
            "answered_at": time.time(),
        }
        with suppress(sa.exc.IntegrityError), self.engine.begin() as connection:
            connection.execute(answers.insert(), row)

    def finish_participation(self, participant: Participant, comment: str) -> None:
        with self.engine.begin() as connection:
            connection.execute(
                participants.update().filter_by(ticket=participant.ticket, comment=None).values(comment=comment)
            )

    def erase_participant(self, study: Study, identifier: str) -> None:
        """Erase by Prolific ID or participant code. The seat is not reused, so other participants keep their codes."""
        rows = self._fetch_rows(participants.select().filter_by(study=study.address))
        tickets = [
            row.ticket
            for row in rows
            if identifier and identifier in (row.prolific_id, format_participant_code(row.seat))
        ]
        if len(tickets) != 1:
            raise UserError(
                f"{study.name} has {len(tickets)} participants with the ID or code {identifier!r}; expected 1"
            )
        with self.engine.begin() as connection:
            for table in (answers, participants):
                connection.execute(table.delete().filter_by(ticket=tickets[0]))
        self._complete_erasure()

    def delete_study(self, study: Study) -> None:
        tickets = sa.select(participants.c.ticket).filter_by(study=study.address)
        with self.engine.begin() as connection:
            connection.execute(answers.delete().where(answers.c.ticket.in_(tickets)))
            for table in (participants, stimuli):
                connection.execute(table.delete().filter_by(study=study.address))
            connection.execute(studies.delete().filter_by(address=study.address))
        self._complete_erasure()

    def list_responses(self, study: Study) -> Sequence[sa.Row[Any]]:
        """Return the participants left-joined with their answers, from one snapshot, ordered by seat and step."""
        columns = [*participants.c, *(column for column in answers.c if column.name != "ticket")]
        query = sa.select(*columns).select_from(participants.outerjoin(answers))
        return self._fetch_rows(query.where(participants.c.study == study.address).order_by("seat", "step"))

    def _complete_erasure(self) -> None:
        try:
            purge_deleted_rows(self.engine)
        except DatabaseError as error:
            raise DatabaseError(
                f"the rows are deleted, but copies may remain in the database's files: {error}. "
                "Then run `heritage study purge` to remove them"
            ) from error

    def _fetch_rows(self, query: sa.Executable) -> Sequence[Any]:
        with self.engine.connect() as connection:
            return connection.execute(query).all()


def _parse_study_row(row: sa.Row[Any]) -> Study:
    cases = [Case(**case) for case in row.cases]
    return Study(row.name, row.address, row.mode, row.methods, cases, StudySettings(**row.settings))
