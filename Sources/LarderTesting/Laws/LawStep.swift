import Larder

/// One thing that a law does to a storage. Keys and values are positions in the ``LawSamples``.
enum LawStep: Sendable {
    case retrieve(Int)
    case retrieveIfPresent(Int)
    case retrieveBatch([Int])
    case contains(Int)
    case peek(Int)
    case list
    case load(Int, value: Int, callers: Int = 1)

    case set(Int, value: Int)
    case setExpiring(Int, value: Int, isSliding: Bool = false)
    case setTagged(Int, value: Int, tags: Set<String>)
    case setBatch([Int: Int])
    case remove(Int)
    case removeBatch([Int])
    case removeAll
    case removeTagged(String)

    case update(Int, to: Int, default: Int? = nil)
    case updateThrowing(Int)
    /// Each update moves the key on to the next sample value.
    case updateConcurrently(Int, count: Int)
    /// Takes the condition for a fill, sets `value` as another process might, and then tries to fill with `late`.
    case fillLate(Int, value: Int, late: Int)

    case advance(seconds: Int)
    case observeValues(Int)
    case awaitValue(Int)
    case observeChanges
    case awaitChange(StorageChangeKind, Int?)
    case checkPushed(Int, value: Int?)

    /// How many seconds on the test clock the entry of `setExpiring` lives.
    static let lifetime = 10

    /// What the storage must declare, or else throw `.unsupported`.
    var capability: StorageCapabilities {
        switch self {
        case .list: .listing
        case .removeAll: .clearing
        case .setExpiring: .metadata
        case .setTagged, .removeTagged: .tags
        default: []
        }
    }

    /// The laws that the step relies on. It is left out if any of them is skipped.
    var laws: Set<StorageLaw> {
        switch self {
        case .retrieveBatch, .setBatch, .removeBatch: [.batches]
        case .list: [.listing]
        case .load: [.loading]
        case .setExpiring(_, _, let isSliding): isSliding ? [.deadlines, .expiry, .slidingExpiry] : [.deadlines]
        case .setTagged, .removeTagged: [.tags]
        case .removeAll, .awaitChange(.cleared, _): [.clearing]
        case .advance: [.expiry]
        default: []
        }
    }
}

extension LawSamples {
    /// The step as the call that it makes.
    func describe(_ step: LawStep) -> String {
        func key(_ index: Int) -> String { show(key: keys[index]) }
        func value(_ index: Int) -> String { show(value: values[index]) }
        func list(_ indices: some Sequence<Int>) -> String { show(keys: indices.map { keys[$0] }) }

        return switch step {
        case .retrieve(let k): "retrieve(forKey: \(key(k)))"
        case .retrieveIfPresent(let k): "retrieveIfPresent(forKey: \(key(k)))"
        case .retrieveBatch(let ks): "retrieve(forKeys: \(list(ks)))"
        case .contains(let k): "contains(\(key(k)))"
        case .peek(let k): "peek(forKey: \(key(k)))"
        case .list: "keys()"
        case .load(let k, let v, let callers):
            "retrieve(forKey: \(key(k))) { \(value(v)) }" + (callers > 1 ? ", \(callers) at once" : "")
        case .set(let k, let v): "set(\(value(v)), forKey: \(key(k)))"
        case .setExpiring(let k, let v, let isSliding):
            "set(\(value(v)), forKey: \(key(k)), expiresIn: \(LawStep.lifetime), sliding: \(isSliding))"
        case .setTagged(let k, let v, let tags): "set(\(value(v)), forKey: \(key(k)), tags: \(tags.sorted()))"
        case .setBatch(let pairs):
            "set(contentsOf: [\(pairs.map { "\(key($0)): \(value($1))" }.sorted().joined(separator: ", "))])"
        case .remove(let k): "remove(forKey: \(key(k)))"
        case .removeBatch(let ks): "remove(forKeys: \(list(ks)))"
        case .removeAll: "removeAll()"
        case .removeTagged(let tag): "removeAll(tagged: \(tag.debugDescription))"
        case .update(let k, let v, let initial):
            "update(forKey: \(key(k))\(initial.map { ", default: \(value($0))" } ?? "")) { $0 = \(value(v)) }"
        case .updateThrowing(let k): "update(forKey: \(key(k)), default: \(value(0))) { throw … }"
        case .updateConcurrently(let k, let count): "update(forKey: \(key(k))) { next value }, \(count) at once"
        case .fillLate(let k, let v, let late):
            "set(\(value(v)), forKey: \(key(k))), then write \(value(late)) if the key is as it was before"
        case .advance(let seconds): "advance the clock by \(seconds) s"
        case .observeValues(let k): "values(forKey: \(key(k)))"
        case .awaitValue(let k): "wait for values(forKey: \(key(k))) to catch up"
        case .observeChanges: "changes()"
        case .awaitChange(let kind, let k): "wait for the change \"\(kind)\"" + (k.map { " of \(key($0))" } ?? "")
        case .checkPushed(let k, _): "read \(key(k)) from the storage that is pushed to"
        }
    }
}
