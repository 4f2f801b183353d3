"""Sequences by their definition: every chain of every person is tried."""

from collections import defaultdict
from statistics import median


def events_by_person(rows):
    people = defaultdict(set)
    for person, time, event in rows:
        people[person] |= {(time, event)} if event else set()
    return people


def ends(events, steps, within):
    """The times at which a chain of these steps ends."""
    times = {time for time, event in events if event == steps[0]}
    for step in steps[1:]:
        times = {
            time
            for time, event in events
            if event == step and any(0 < time - last <= (within or 1e300) for last in times)
        }
    return times


def holders(people, steps, within):
    return {person for person, events in people.items() if ends(events, steps, within)}


def sequences(people, least, longest, within):
    """The holders of every frequent sequence of two steps or more."""
    names = sorted({event for events in people.values() for _, event in events})
    found, level = {}, [(name,) for name in names]
    for _ in range(longest - 1):
        held = {
            (*own, name): holders(people, (*own, name), within) for own in level for name in names
        }
        level = [steps for steps in held if len(held[steps]) >= least]
        found |= {steps: held[steps] for steps in level}
    return found


def median_gap(people, steps, within):
    gaps = []
    for events in people.values():
        if times := ends(events, steps, within):
            end = min(times)
            gaps.append(end - max(t for t, event in events if event == steps[-2] and t < end))
    return median(gaps)
