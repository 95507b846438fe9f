import Larder

/// The steps of each law. They say only what to do: the ``LawModel`` knows what must come of it.
///
/// So the same steps serve a storage with one key, with a default, or without some capability.
struct LawScripts {
    let keyCount: Int
    let valueCount: Int
    let skipped: Set<StorageLaw>

    private let first = 0
    private var second: Int { 1 % keyCount }
    private var third: Int { 2 % keyCount }
    private var everyKey: [Int] { Array(0..<keyCount) }

    func all(seed: UInt64, randomSteps: Int) -> [(law: StorageLaw, steps: [LawStep])] {
        let scripts: [(law: StorageLaw, steps: [LawStep])] = [
            (.roundTrips, roundTrips), (.removal, removal), (.keyIndependence, keyIndependence), (.batches, batches),
            (.listing, listing), (.clearing, clearing), (.updates, updates), (.atomicUpdates, atomicUpdates),
            (.conditionalWrites, conditionalWrites), (.loading, loading), (.tags, tags), (.deadlines, deadlines),
            (.expiry, expiry), (.slidingExpiry, slidingExpiry), (.values, values), (.changes, changes),
            (.pushing, pushing), (.randomRun, randomRun(seed: seed, count: randomSteps)),
        ]
        return scripts.filter { !skipped.contains($0.law) }
            .map { ($0.law, $0.steps.filter { $0.laws.isDisjoint(with: skipped) }) }
    }

    private func look(at key: Int) -> [LawStep] { [.peek(key), .contains(key), .retrieve(key)] }

    private var readAll: [LawStep] { everyKey.map(LawStep.retrieveIfPresent) }

    private var readSome: [LawStep] { Array(readAll.prefix(3)) }

    private var roundTrips: [LawStep] {
        look(at: first) + (0..<valueCount).flatMap { [.set(first, value: $0), .peek(first), .retrieve(first)] }
            + [.set(first, value: 0), .set(first, value: 1)] + look(at: first)
    }

    private var removal: [LawStep] {
        [.remove(first), .set(first, value: 0), .retrieve(first), .remove(first)] + look(at: first)
            + [.remove(first), .set(first, value: 1), .retrieve(first)]
    }

    /// Reading each key just before it is written shows any two that collide, however few the values are.
    private var keyIndependence: [LawStep] {
        everyKey.flatMap { [.retrieveIfPresent($0), .set($0, value: $0 % valueCount)] }
            + everyKey.flatMap { [.retrieveIfPresent($0), .remove($0)] }
    }

    private var setAll: LawStep { .setBatch(Dictionary(uniqueKeysWithValues: everyKey.map { ($0, $0 % valueCount) })) }

    private var batches: [LawStep] {
        [.retrieveBatch([]), .setBatch([:]), .retrieveBatch(everyKey), .set(first, value: 1), setAll] + readSome
            + [.removeBatch([first, third, first]), .retrieveBatch(everyKey + [first])] + readSome
    }

    private var listing: [LawStep] {
        [.list] + everyKey.map { .set($0, value: 0) } + [.set(first, value: 1), .list, .remove(first), .list]
    }

    private var clearing: [LawStep] {
        [.removeAll, .set(first, value: 0), setAll, .removeAll, .list, .peek(first)] + readAll
            + [.set(first, value: 1), .retrieve(first)]
    }

    private var updates: [LawStep] {
        [
            .updateThrowing(first), .update(first, to: 0), .contains(first), .update(first, to: 1, default: 0),
            .retrieve(first), .update(first, to: 0, default: 0), .updateThrowing(first), .retrieve(first),
            .update(first, to: 1), .retrieve(first), .remove(first), .update(first, to: 0), .contains(first),
        ]
    }

    /// A crowd makes a race likely, but it goes round the samples, so its losses can add up to whole rounds and pass.
    /// The few that come first do not go round, and show every loss.
    private var atomicUpdates: [LawStep] {
        let few = min(valueCount, 6)
        return [
            .set(first, value: 0), .updateConcurrently(first, count: few), .retrieve(first),
            .updateConcurrently(first, count: 4 * few + 1), .retrieve(first),
        ]
    }

    private var conditionalWrites: [LawStep] {
        [.fillLate(first, value: 0, late: 1), .retrieve(first), .fillLate(first, value: 1, late: 0), .retrieve(first)]
    }

    private var loading: [LawStep] {
        [
            .load(first, value: 0), .load(first, value: 1), .contains(first), .remove(first),
            .load(first, value: 1, callers: 8), .retrieve(first), .set(first, value: 0), .load(first, value: 1),
        ]
    }

    private var tags: [LawStep] {
        let tagging: [LawStep] = [
            .set(third, value: 0), .setTagged(second, value: 1, tags: ["reddish"]),
            .setTagged(first, value: 0, tags: ["red", "round"]), .removeTagged("blue"), .retrieve(first),
            .update(first, to: 1), .removeTagged("red"),
        ]
        return tagging + readSome + [
            .list, .setTagged(first, value: 0, tags: ["red"]), .set(first, value: 1), .removeTagged("red"),
            .retrieve(first),
        ]
    }

    private var deadlines: [LawStep] { [.set(first, value: 0), .setExpiring(first, value: 1), .retrieve(first)] }

    private var expiry: [LawStep] {
        let almost = LawStep.advance(seconds: LawStep.lifetime - 1)
        let lapsing: [LawStep] = [
            .set(second, value: 1), .setExpiring(first, value: 0), almost, .retrieve(first), .advance(seconds: 1),
            .list, .retrieveBatch([first, second]),
        ]
        return lapsing + look(at: first) + [
            .update(first, to: 1),
            .setExpiring(first, value: 0), almost, .update(first, to: 1), .advance(seconds: 1), .retrieve(first),
            .setExpiring(first, value: 0), almost, .set(first, value: 1), .advance(seconds: 1), .retrieve(first),
        ]
    }

    private var slidingExpiry: [LawStep] {
        let most = LawStep.advance(seconds: LawStep.lifetime - 4)
        return [
            .setExpiring(first, value: 0, isSliding: true), most, .retrieve(first), most, .retrieveBatch([first]),
            .update(first, to: 1), most, .retrieve(first), most, .peek(first), .contains(first), most, .retrieve(first),
        ]
    }

    private var values: [LawStep] {
        let writes: [LawStep] = [
            .set(first, value: 0), .set(second, value: 1), .update(first, to: 1), .remove(first), .set(first, value: 0),
            .removeAll, .setExpiring(first, value: 1), .advance(seconds: LawStep.lifetime), .set(first, value: 0),
        ]
        return [.observeValues(first), .awaitValue(first)] + writes.flatMap { [$0, .awaitValue(first)] }
            + [.observeValues(first), .awaitValue(first)]
    }

    private var changes: [LawStep] {
        [
            .set(first, value: 1), .observeChanges, .retrieve(first), .load(second, value: 0), .updateThrowing(first),
            .remove(first), .set(second, value: 1), .update(second, to: 0),
            .awaitChange(.removed, first), .awaitChange(.set, second), .awaitChange(.set, second),
            .removeAll, .awaitChange(.cleared, nil), .set(first, value: 1), .awaitChange(.set, first),
        ]
    }

    private var pushing: [LawStep] {
        [
            .set(first, value: 0), .checkPushed(first, value: 0), .update(first, to: 1), .checkPushed(first, value: 1),
            .updateThrowing(first), .checkPushed(first, value: 1), .remove(first), .checkPushed(first, value: nil),
            .load(first, value: 0), .checkPushed(first, value: nil),
        ]
    }

    private func randomRun(seed: UInt64, count: Int) -> [LawStep] {
        var generator = SeededGenerator(seed: seed)
        return (0..<max(count, 0)).map { _ in randomStep(using: &generator) } + [.list] + readAll
    }

    private func randomStep(using generator: inout SeededGenerator) -> LawStep {
        func pick(below limit: Int) -> Int { Int(generator.next() % UInt64(limit)) }
        let (key, otherKey) = (pick(below: keyCount), pick(below: keyCount))
        let (value, otherValue) = (pick(below: valueCount), pick(below: valueCount))
        let tag = pick(below: 2) == 0 ? "red" : "blue"
        let steps: [LawStep] = [
            .retrieve(key), .retrieve(key), .retrieveIfPresent(key), .retrieveIfPresent(key), .contains(key),
            .peek(key), .retrieveBatch([key, otherKey]), .list, .load(key, value: value),
            .set(key, value: value), .set(key, value: value), .setTagged(key, value: value, tags: [tag]),
            .setExpiring(key, value: value), .setExpiring(key, value: value, isSliding: true),
            .setBatch(Dictionary([(key, value), (otherKey, otherValue)]) { $1 }),
            .remove(key), .removeBatch([key, otherKey]), pick(below: 3) == 0 ? .removeAll : .removeTagged(tag),
            .update(key, to: value), .update(key, to: value, default: otherValue), .updateThrowing(key),
            .advance(seconds: 4), .advance(seconds: 7),
        ]
        return steps[pick(below: steps.count)]
    }
}
