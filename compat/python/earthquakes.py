"""Prints PyMongo's answers to questions about the earthquakes, one a line. Usage: python3 earthquakes.py URI"""

import re
import sys

from bson.json_util import CANONICAL_JSON_OPTIONS, dumps
from pymongo import MongoClient

quakes = MongoClient(sys.argv[1]).get_default_database().quakes
no_id = {"_id": False}  # mongoimport makes up new ones each time

for answer in [
    quakes.estimated_document_count(),
    quakes.count_documents({"properties.felt": None}),
    quakes.count_documents({"properties.mag": {"$type": "int"}}),
    quakes.distinct("properties.net", {"properties.mag": {"$gte": 3}}),
    list(quakes.list_indexes()),
    *quakes.find({}, no_id).sort("id"),
    *quakes.find({"properties.mag": {"$gte": 4.5}}, no_id).sort([("properties.mag", -1), ("properties.time", 1)]),
    *quakes.find({"properties.place": re.compile("Alaska$"), "geometry.coordinates.2": {"$gt": 100}}, no_id).sort("id"),
    *quakes.aggregate([
        {"$group": {
            "_id": {"$dateTrunc": {"date": {"$toDate": "$properties.time"}, "unit": "day", "timezone": "America/Anchorage"}},
            "count": {"$sum": 1},
            "strongest": {"$max": "$properties.mag"},
        }},
        {"$sort": {"_id": 1}},
    ]),
]:
    print(dumps(answer, json_options=CANONICAL_JSON_OPTIONS))
