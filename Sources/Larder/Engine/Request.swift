import Foundation

/// What travels down a stack with a read or a write.
@dynamicMemberLookup
package struct Request: Sendable {
    package enum Purpose: Sendable {
        /// The caller's own read or write.
        case direct
        /// A write on its way to the front, after it landed in the back.
        case copy
        /// A loaded value on its way to the front. It is never pushed on, and only a refresh's supersedes loads.
        case fill
        /// A removal of copies. It is never pushed on, and no observer is told.
        case eviction
        /// A clearing that observers hear of, that also drops unsent writes, and that never reaches an origin.
        case wipe
    }

    /// How far a read goes for its answer.
    package enum Depth: Comparable, Sendable {
        case nearestCopy
        /// Past the fronts of `combined` stacks, which it refreshes.
        case pastCopies
        /// Also past the fronts of `backed` stacks.
        case origin
    }

    package typealias Tagger = @Sendable (AnyKey, AnyValue) -> Set<String>

    /// What most requests do not have. A request is copied at every layer, so this part is kept behind a reference.
    package struct Terms: Sendable {
        /// The shortest lifetime of the `expiring` layers above.
        package var lifetime: Lifetime?
        /// The stale reads that the layers above have chosen.
        package var staleness = Staleness()
        /// The origin metadata of the copy that the reader has. A backend may answer it with ``NotModified``.
        package var knownOrigin: [String: String] = [:]
        /// The `tagging` layers above, for the fills beneath them.
        package var tagger: Tagger?
        /// For an observer's read: asked before a loaded value is kept.
        var mayFill: (@Sendable () -> Bool)?
        /// For a refresh: called if what it loaded does not replace the copy in the front of a `backed` stack.
        var onLostFill: (@Sendable () -> Void)?
        /// Set by `rememberingMisses` above a tier that shares misses.
        var missMemory: MissMemory?
        /// For a batch read: the load limits above, in case a tier reads the keys one by one.
        package var limits = Guards()
        /// For a batch on a stack with `.conditionalBatches`: what its first key must hold, or `apply` returns nil.
        package var firstCondition: WriteCondition?
        /// For an update: whether an entry that fails with this error counts as absent, and so may be replaced.
        package var excuses: (@Sendable (any Error) -> Bool)?
    }

    private static let noTerms = Terms()

    /// When the request entered its stack. It may reach a tier much later, after a gate or a back-off.
    package let began = Epoch.current
    /// The layers that the request has come through and that will hear of it again.
    package var authors: [Author]
    /// The write lands only while this holds.
    package var detector: ChangeDetector?
    /// For an update: the stack that made the request. Updates with the same route can share one request.
    package var route: ObjectIdentifier?
    private var box: ValueBox<Terms>?

    package var purpose: Purpose
    package var depth = Depth.nearestCopy
    /// Whether a tier in front will keep the deadline, so that the layers beneath need not.
    package var frontHoldsDeadlines = false
    /// Whether the reader needs a refresh to finish, and so cannot take a stale entry meanwhile.
    package var awaitsRefresh = false
    /// Whether observers must not read again because of this request's fills, since that would only cause more.
    package var isFleeting = false
    /// False for a reader that only asks whether there is an entry. A tier may then leave its bytes out.
    package var needsValue = true
    /// For a batch read: whether the reader gives up at the first key that fails, so that the rest need not be read.
    package var stopsAtFailure = false
    /// False for a load on the spot. A tier that would have to wait throws `CancellationError`, and is asked again.
    var mayWait = true
    /// For the read that seeds an update: whether it goes straight to the backs of the `combined` stacks in front.
    var skipsCopies = false
    /// For an update: whether a `backed` layer above will read through if the key is missing.
    package var isSeededAbove = false

    package init(_ purpose: Purpose = .direct, authors: [Author] = []) {
        self.purpose = purpose
        self.authors = authors
    }

    package subscript<Term>(dynamicMember term: WritableKeyPath<Terms, Term>) -> Term {
        @inline(__always) get { if let box { box.value[keyPath: term] } else { Self.noTerms[keyPath: term] } }
        @inline(__always) set {
            var terms = box?.value ?? Terms()
            terms[keyPath: term] = newValue
            box = ValueBox(terms)
        }
    }

    /// Whether a read skips the fronts of `combined` stacks.
    package var bypassesCopies: Bool { depth > .nearestCopy }

    /// Whether the entries written are copies of ones that are kept elsewhere.
    package var carriesCopies: Bool { purpose == .copy || purpose == .fill }

    /// An ordinary fill changes nothing that a read could not have given. A refresh's does.
    var isOrdinaryFill: Bool { purpose == .fill && depth < .origin }

    /// Whether the request concerns only copies, and so must not reach an origin or a pushed storage.
    package var staysInCaches: Bool { purpose == .fill || purpose == .eviction || purpose == .wipe }

    /// The request for a layer that must give its entry, and not just say that the reader's copy is still good.
    package var withoutKnownOrigin: Request {
        var request = self
        if !self.knownOrigin.isEmpty { request.knownOrigin = [:] }
        return request
    }

    /// Adds to the stale reads that were chosen above.
    mutating func allow(_ staleness: Staleness) {
        if staleness != Staleness() { self.staleness = self.staleness.union(staleness) }
    }

    /// Takes `terms`, which allocates nothing, and returns true, unless it has terms of its own.
    mutating func adopt(_ terms: ValueBox<Terms>) -> Bool {
        guard box == nil else { return false }
        box = terms
        return true
    }

    package func signed(by layer: AnyObject, detector: ChangeDetector? = nil, note: (any Sendable)? = nil) -> Request {
        var request = self
        request.add(Author(layer: ObjectIdentifier(layer), detector: detector, note: note))
        if detector != nil { request.route = nil }
        return request
    }

    /// Signs a read, once. Its own effects are then no news to its miss. In a batch they can only cost another look.
    mutating func sign(by layer: AnyObject, for misses: Batch<Miss>) {
        let (layer, detector, last) = (ObjectIdentifier(layer), misses.count == 1 ? misses[0] : nil, authors.count - 1)
        if last >= 0, authors[last].layer == layer, authors[last].detector === detector { return }
        add(Author(layer: layer, detector: detector, note: nil, isRefreshing: depth == .origin))
    }

    private mutating func add(_ author: consuming Author) {
        if authors.isEmpty { authors = [author] } else { authors.append(author) }
    }

    /// The request that takes this one's result to a front.
    package func forFront(_ purpose: Purpose, under detector: ChangeDetector) -> Request {
        var request = self
        request.purpose = purpose
        request.detector = detector
        return request
    }

    /// The entry as a tier stores it at `now`, with its version and deadline settled.
    package func stamped<Value>(_ entry: Entry<Value>, at now: @autoclosure () -> Date) -> Entry<Value> {
        var entry = entry
        if let details = stamp(for: entry.notes.details, at: now()) { entry.notes.details = details }
        return entry
    }

    /// Nil if the details stay as they are, as a copy's mostly do.
    func stamp(for details: EntryDetails?, at now: @autoclosure () -> Date) -> EntryDetails? {
        var metadata = details?.metadata ?? EntryMetadata()
        let needsVersion = !carriesCopies || metadata.version == nil
        if needsVersion { metadata.version = EntryMetadata.makeVersion() }
        let isDated = box.flatMap { box in
            box.value.lifetime?.apply(to: &metadata, isCopy: carriesCopies, grace: box.value.staleness.grace, at: now())
        }
        if case .stored = details?.provenance, !needsVersion, isDated != true { return nil }
        return EntryDetails(metadata)
    }
}

/// Marks a request, and the events that it causes, as having come through a layer.
package struct Author: Sendable {
    let layer: ObjectIdentifier
    /// The request's own effects do not supersede this.
    let detector: ChangeDetector?
    /// A refresh goes on changing the tiers beneath after it was cancelled, so its author hears of what it does.
    let isRefreshing: Bool
    /// Boxed, since copying an existential goes through the runtime even when there is none.
    private let boxedNote: ValueBox<any Sendable>?

    @inline(__always)
    fileprivate init(
        layer: ObjectIdentifier, detector: ChangeDetector?, note: (any Sendable)?, isRefreshing: Bool = false
    ) {
        (self.layer, self.detector, self.isRefreshing) = (layer, detector, isRefreshing)
        boxedNote = note.map(ValueBox.init)
    }

    /// Whatever the layer wants to know when the event reaches it.
    var note: (any Sendable)? { boxedNote?.value }
}
