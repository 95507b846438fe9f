/// One node of a stack: a tier, or a combinator over other layers.
///
/// Every public operation is a face over these primitives, so each combinator is written once and serves all three
/// storage types. Never call one from an actor, which ``Stack`` has already left: the layers that every miss and write
/// passes are `nonsending`, since checking for a hop costs more than what they do.
package protocol Layer<Key, Value>: AnyObject, Sendable {
    associatedtype Key: Hashable & Sendable
    associatedtype Value: Sendable

    var info: LayerInfo { get }
    /// Asked once, when a stack is built.
    var shortcuts: Shortcuts { get }
    /// Nil for every layer but memory itself.
    var instant: (any InstantLayer)? { get }

    /// The unexpired entry, if it can be had without I/O or decoding.
    func peek(_ key: Key) -> Entry<Value>?
    /// One reading for each key, in order. A key may be given twice.
    nonisolated(nonsending) func read(_ keys: Batch<Key>, _ request: Request) async -> Batch<Reading<Value>>
    func keys(in selection: Selection<Key>) async throws -> KeyPage<Key>

    /// Sets and removes. Returns the mutations as stored, in order, or nil if the request's detector has lapsed.
    nonisolated(nonsending) func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws
        -> [Mutation<Key, Value>]?
    /// Replaces the entry atomically with the last of the editor's steps, and tells observers of each.
    ///
    /// Returns the steps as stored. A layer may stop short of the last, but takes at least the first.
    func edit(_ key: Key, _ request: Request, _ editor: @escaping Editor<Value>) async throws -> Steps<Value>
    func removeAll(in selection: Selection<Key>, _ request: Request) async throws
    /// Does to the key's entries and copies what changes no value.
    func tend(_ key: Key, _ upkeep: Upkeep) async throws

    /// Has any change to `key` from now on supersede the detector.
    func track(_ key: Key, _ detector: ChangeDetector)
    /// Extends a detector to changes by other processes. Called once, just before the slow work that it guards.
    /// A tier passes the I/O that this takes through `guards`.
    func claim(_ key: Key, _ detector: ChangeDetector, through guards: Guards) async
    /// Supersedes detectors, and drops what can be dropped at once. Returns false if an eviction must follow.
    func dropAtOnce(_ target: Target<Key>, sparing authors: [Author]) -> Bool

    /// Adds an observer of one key, or of all. Either kind hears events that have no key.
    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration]
    /// The places, here and beneath, where work on the key reports its progress.
    func progressSources(for key: Key) -> [ProgressSource]
}

extension Layer {
    package var instant: (any InstantLayer)? { nil }

    /// For a tier that never loads. A combinator must pass the question on.
    package func progressSources(for key: Key) -> [ProgressSource] { [] }
}

/// What a read found out about one key. Nil is a true miss, and a failure means "could not find out".
package typealias Reading<Value: Sendable> = Result<Entry<Value>?, any Error>

/// The states that an entry goes through, where nil is absent. With no steps it stays as it is.
package typealias Steps<Value: Sendable> = Batch<Entry<Value>?>

/// Says what becomes of the current entry. It may be called more than once. If it throws, nothing is written.
package typealias Editor<Value: Sendable> = @Sendable (Entry<Value>?) throws -> Steps<Value>

/// An ``Editor`` of exactly one step.
package typealias Transform<Value: Sendable> = @Sendable (Entry<Value>?) throws -> Entry<Value>?

package enum Upkeep: Sendable {
    /// Moves the sliding deadline, if that is due. Observers are not told.
    case renew
    /// The same for a layer behind a copy, which serves the reads meanwhile. A tier may put it off.
    case renewBehindCopy
    /// Drops the copies that the fronts within this layer have made.
    case dropCopies

    package var renews: Bool { self != .dropCopies }

    /// What a layer with a front passes to its back.
    var behindCopy: Upkeep { renews ? .renewBehindCopy : self }
}

package enum Target<Key: Hashable & Sendable>: Sendable {
    case key(Key)
    case all(Selection<Key>)

    /// Nil for more than one.
    package var key: Key? { if case .key(let key) = self { key } else { nil } }
}

/// Memory's reads and fills, for a ``ReadThrough`` that has it as its very front. They take no asynchronous call.
package protocol InstantLayer: AnyObject, Sendable {
    func read(_ keys: Batch<AnyKey>) -> Readings
    func apply(_ mutations: consuming [AnyMutation], _ request: Request) -> [AnyMutation]?
}
