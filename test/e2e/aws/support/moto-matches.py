"""Reads { patterns, events }, and prints for each pattern whether moto's rules match each event."""

import json
import sys

import loopback_only
from moto.events.models import EventPattern

request = json.load(sys.stdin)
rules = [EventPattern.load(json.dumps(pattern)) for pattern in request["patterns"]]
json.dump([[rule.matches_event(event) for event in request["events"]] for rule in rules], sys.stdout)
