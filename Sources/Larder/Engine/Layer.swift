/// One node of a stack: a tier, or a combinator over other layers.
///
/// Every public operation is a face over these primitives, so each combinator is written once and serves all three
/// storage types. The asynchronous ones never run on the caller's actor.
package protocol Layer<Key, Value>: AnyObject, Sendable {
    associatedtype Key: Hashable & Sendable
    associatedtype Value: Sendable

    var info: LayerInfo { get }
    /// Asked once, when a stack is built.
    var shortcuts: Shortcuts<Key, Value> { get }

    /// The unexpired entry, if it can be had without I/O or decoding.
    func peek(_ key: Key) -> Entry<Value>?
    /// Nil is a true miss. A throw means "could not find out".
    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>?
    /// What a caller's read gives. Never implement it: it is a requirement only so that its default is specialized.
    func value(forKey key: Key) async throws -> Value?
    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>]
    func keys(in selection: Selection<Key>) async throws -> KeyPage<Key>

    /// Sets and removes. Returns the mutations as stored, in order, or nil if the request's reservation has lapsed.
    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]?
    /// Replaces the entry atomically, and returns it as stored. A transform that throws writes nothing.
    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>?
    func removeAll(in selection: Selection<Key>, _ request: Request) async throws
    /// Moves the key's sliding deadline, if it is due. Observers are not told.
    func renew(_ key: Key) async throws

    /// Has any change to `keys` from now on supersede the reservation.
    func reserve(_ keys: [Key], _ reservation: Reservation)
    /// Extends a reservation to changes by other processes. Called once, just before the slow work that it guards.
    /// A tier passes the I/O that this takes through `guards`.
    func claim(_ key: Key, _ reservation: Reservation, through guards: Guards) async
    /// Supersedes reservations, and drops what can be dropped at once. Returns false if an eviction must follow.
    func invalidate(_ target: Target<Key>, sparing authors: [Author]) -> Bool

    /// Adds an observer of one key, or of all. Either kind hears events that have no key.
    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration]
}

/// Turns the current entry into the next, where nil is absent. It may be called more than once.
package typealias Transform<Value: Sendable> = @Sendable (Entry<Value>?) throws -> Entry<Value>?

/// Synchronous ways past the layers, straight to the memory at the front.
package struct Shortcuts<Key, Value>: Sendable {
    /// The value, if it is fresh and needs no renewal. It counts a hit, but leaves a miss for `read` to count.
    package var hit: (@Sendable (Key) -> Value?)?
    /// Does all that a plain `set` would.
    package var set: (@Sendable (Value, Key) -> Void)?

    package init(hit: (@Sendable (Key) -> Value?)? = nil, set: (@Sendable (Value, Key) -> Void)? = nil) {
        self.hit = hit
        self.set = set
    }
}

/// The keys that a listing or a clearing is about.
package struct Selection<Key: Hashable & Sendable>: Sendable {
    /// The part that a backend can answer by itself.
    package var query: KeyQuery
    /// It runs users' key transforms, so never call it under a lock.
    package var filter: (@Sendable (Key) -> Bool)?

    package init(_ query: KeyQuery = KeyQuery(), filter: (@Sendable (Key) -> Bool)? = nil) {
        self.query = query
        self.filter = filter
    }

    /// Whether the key is selected, leaving the tag aside.
    package func includes(_ key: Key) -> Bool {
        query.matchesPrefix(of: key) && filter?(key) ?? true
    }

    /// What a layer needs in order to clear this selection.
    package var clearingCapability: StorageCapabilities { query.tag == nil ? .clearing : .tags }
}

package enum Target<Key: Hashable & Sendable>: Sendable {
    case key(Key)
    case all(Selection<Key>)
}
