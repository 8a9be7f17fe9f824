"""A lending library on Beanie and PyMongo's asyncio client. Usage: python3 library.py URI"""

import asyncio
import sys
from decimal import Decimal
from typing import Annotated

from beanie import BulkWriter, DecimalAnnotation, Document, Indexed, Link, View, init_beanie
from beanie.exceptions import RevisionIdWasChanged
from beanie.operators import In, Inc, Set
from pydantic import Field
from pymongo import AsyncMongoClient
from pymongo.errors import DuplicateKeyError


class Book(Document):
    isbn: Annotated[str, Indexed(unique=True)]
    genre: str
    copies: int
    price: DecimalAnnotation


class Member(Document):
    name: str

    class Settings:
        use_revision = True


class Loan(Document):
    book: Link[Book]
    member: Link[Member]


class Shelf(View):
    genre: str = Field(alias="_id")
    copies: int

    class Settings:
        source = Book
        pipeline = [{"$group": {"_id": "$genre", "copies": {"$sum": "$copies"}}}, {"$sort": {"_id": 1}}]


async def raises(error, call):
    try:
        await call
    except error:
        return True
    return False


async def borrow(client, member, isbn):
    async def lend(session):
        book = await Book.find_one(Book.isbn == isbn, session=session)
        if book.copies == 0:
            return False
        await book.set({Book.copies: book.copies - 1}, session=session)
        await Loan(book=book, member=member).insert(session=session)
        return True

    async with client.start_session() as session:
        return await session.with_transaction(lend)


async def main():
    client = AsyncMongoClient(sys.argv[1])
    await init_beanie(client.get_default_database(), document_models=[Book, Member, Loan, Shelf])

    await Book.insert_many(Book(isbn=f"978-{i}", genre=["poetry", "crime"][i % 2], copies=2, price=Decimal("9.90") + i) for i in range(6))
    assert await raises(DuplicateKeyError, Book(isbn="978-0", genre="crime", copies=1, price=Decimal(1)).insert())
    dear = await Book.find(Book.price > Decimal("13")).sort(-Book.price).to_list()
    assert [str(book.price) for book in dear] == ["14.90", "13.90"]
    async with BulkWriter() as bulk:
        await Book.find(In(Book.isbn, ["978-1", "978-3"])).update(Inc({Book.copies: 3}), bulk_writer=bulk)
        await Book.find_one(Book.isbn == "978-4").update(Set({Book.genre: "drama"}), bulk_writer=bulk)

    members = [await Member(name=name).insert() for name in ["Ada", "Alan", "Grace", "Edsger", "Barbara"]]
    stale = await Member.get(members[0].id)
    await members[0].replace()
    assert await raises(RevisionIdWasChanged, stale.replace())

    # Five members race for two copies.
    async with await Book.get_pymongo_collection().watch(full_document="updateLookup") as changes:
        lent = await asyncio.gather(*(borrow(client, member, "978-0") for member in members))
        for left in [1, 0]:
            change = await changes.next()
            assert change["updateDescription"]["updatedFields"] == {"copies": left}, change
            assert change["fullDocument"]["isbn"] == "978-0", change
    loans = await Loan.find(Loan.book.isbn == "978-0", fetch_links=True).to_list()
    assert sum(lent) == 2
    assert sorted(loan.member.name for loan in loans) == sorted(m.name for m, got in zip(members, lent) if got)
    assert [(s.genre, s.copies) async for s in Shelf.all()] == [("crime", 12), ("drama", 2), ("poetry", 2)]
    await client.close()
    print("passed")


asyncio.run(main())
