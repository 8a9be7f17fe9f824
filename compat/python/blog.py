"""A blog on MongoEngine. Usage: python3 blog.py URI"""

import sys
from datetime import datetime

import mongoengine as me


class Author(me.Document):
    number = me.SequenceField()
    name = me.StringField(required=True, unique=True)
    portrait = me.FileField()


class Comment(me.EmbeddedDocument):
    by = me.StringField()
    votes = me.IntField(default=0)


class Post(me.Document):
    title = me.StringField(required=True)
    author = me.ReferenceField(Author, reverse_delete_rule=me.CASCADE)
    published = me.DateTimeField()
    views = me.IntField(default=0)
    tags = me.ListField(me.StringField())
    comments = me.EmbeddedDocumentListField(Comment)
    meta = {
        "allow_inheritance": True,
        "ordering": ["-published"],
        "indexes": ["tags", ("author", "-published"), {"fields": ["$title"], "cls": False}],
    }


class LinkPost(Post):
    url = me.URLField()


class Visit(me.Document):
    page = me.IntField()
    meta = {"max_documents": 3}


def titles(posts):
    return list(posts.scalar("title"))


me.connect(host=sys.argv[1])

ada, alan = Author(name="Ada").save(), Author(name="Alan").save()
assert (ada.number, alan.number) == (1, 2)
try:
    Author(name="Ada").save()
    raise AssertionError("a name was taken twice")
except me.NotUniqueError:
    pass
ada.portrait.put(b"\x89PNG" * 100_000, content_type="image/png")
ada.save()
assert Author.objects.get(name__iexact="ADA").portrait.read() == b"\x89PNG" * 100_000

notes = Post(title="Notes on engines", author=ada, published=datetime(2024, 1, 5), tags=["maths", "engines"]).save()
Post(title="Can machines think", author=alan, published=datetime(2024, 2, 1), tags=["maths"]).save()
LinkPost(title="An engine in brass", author=alan, published=datetime(2024, 2, 9), url="https://example.com/brass").save()
assert titles(Post.objects(tags="maths")) == ["Can machines think", "Notes on engines"]
assert titles(LinkPost.objects) == ["An engine in brass"]
assert titles(Post.objects(me.Q(author=ada) | me.Q(tags__size=0))) == ["An engine in brass", "Notes on engines"]
assert titles(Post.objects.search_text("engine")) == ["An engine in brass", "Notes on engines"]
assert [post.author.name for post in Post.objects[1:3].select_related()] == ["Alan", "Ada"]

notes.update(push_all__comments=[Comment(by="Alan"), Comment(by="Grace")], inc__views=7, add_to_set__tags="maths")
assert Post.objects(comments__by="Grace").update_one(inc__comments__S__votes=2) == 1
notes.reload()
assert [(c.by, c.votes) for c in notes.comments] == [("Alan", 0), ("Grace", 2)]
assert notes.tags == ["maths", "engines"]
assert Post.objects.sum("views") == 7
assert sorted(Post.objects.distinct("tags")) == ["engines", "maths"]
by_month = Post.objects.aggregate([{"$sortByCount": {"$dateToString": {"date": "$published", "format": "%Y-%m"}}}])
assert list(by_month) == [{"_id": "2024-02", "count": 2}, {"_id": "2024-01", "count": 1}]

for page in range(5):
    Visit(page=page).save()
assert list(Visit.objects.scalar("page")) == [2, 3, 4]

alan.delete()
assert titles(Post.objects) == ["Notes on engines"]
assert Post.compare_indexes() == {"missing": [], "extra": []}
print("passed")
