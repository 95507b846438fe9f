import Synchronization

/// Notices whether a key changes while slow work is under way, so that an outdated result is not stored.
///
/// It is *open* until a change *supersedes* it, which is for good. Either way its maker *ends* it.
///
/// Unchecked: `home` is only set by its maker, before anyone else can end it. The rest are constants that are `Sendable`.
package class ChangeDetector: @unchecked Sendable {
    /// The work that a detector guards.
    package enum Work: Sendable {
        case load
        /// A load of many keys at once, which must not wait for another node's load of each.
        case batchLoad
        case update
        /// Working out what an update starts from. That comes from the deepest tier, so copies do not matter to it.
        case seed
    }

    private struct Claim: Hashable {
        let tier: ObjectIdentifier
        let key: AnyKey?
    }

    /// What a miss in memory has no need of, and so does not allocate.
    private struct Extras {
        var conditions: [Claim: Result<WriteCondition, any Error>] = Dictionary()
        var sharedMiss: SharedMiss?
        var isAnswered: (@Sendable () async -> Bool)?
        var cleanUps: [@Sendable () -> Void] = []
    }

    private enum Mark: UInt8 {
        case superseded = 1
        case sawFill = 2
        case hasCleanUps = 4
        case ended = 8
    }

    package let work: Work
    /// Whether a claim extends to the tiers that other processes share.
    package let claimsSharedTiers: Bool
    private let parts: [ChangeDetector]?
    private let marks = Atomic<UInt8>(0)
    private let lazyExtras = AtomicLazyReference<Locked<Extras>>()
    /// The first table that its maker had it tracked in, which then takes no clean-up.
    @exclusivity(unchecked) private final var home: (table: ChangeDetectors, key: AnyKey)?
    @exclusivity(unchecked) private final var seeksHome = false

    package init(for work: Work, claimsSharedTiers: Bool = true) {
        (self.work, self.claimsSharedTiers, parts) = (work, claimsSharedTiers, nil)
    }

    convenience init(for work: Work, on key: AnyKey, in layer: AnyLayer) {
        self.init(for: work)
        begin(tracking: CollectionOfOne(key), in: layer)
    }

    /// Guards one write of several keys. It is superseded when any of `parts` is.
    init(joining parts: [ChangeDetector]) {
        (work, claimsSharedTiers, self.parts) = (.batchLoad, true, parts)
        let conditions = parts.flatMap { $0.lazyExtras.load()?.withLock(\.conditions) ?? [:] }
        extras.withLock { $0.conditions = Dictionary(conditions.map { ($0.key, $0.value) }) { $1 } }
    }

    package final var isSuperseded: Bool { has(.superseded) || parts?.contains(where: \.isSuperseded) == true }

    /// Whether the front may have gained the key since the miss, and so is worth another look.
    package final var sawFill: Bool { has(.sawFill) }

    /// Set, before the claim, for a load whose miss would be remembered.
    package final var sharedMiss: SharedMiss? {
        get { lazyExtras.load()?.withLock { $0.sharedMiss } }
        set { extras.withLock { $0.sharedMiss = newValue } }
    }

    /// Set while a load claims a lease. It looks at the front again, and says whether that has made the load needless.
    package final var isAnswered: (@Sendable () async -> Bool)? {
        get { lazyExtras.load()?.withLock { $0.isAnswered } }
        set { extras.withLock { $0.isAnswered = newValue } }
    }

    package final func supersede() { mark(.superseded) }

    package final func noteFill() { mark(.sawFill) }

    /// Keeps what `tier` learned in `claim`: the condition for its write, or why there must be none.
    package final func keep(_ condition: Result<WriteCondition, any Error>, for tier: AnyObject, key: AnyKey? = nil) {
        extras.withLock { $0.conditions[Claim(tier: ObjectIdentifier(tier), key: key)] = condition }
    }

    /// Nil if the tier kept nothing.
    package final func condition(for tier: AnyObject, key: AnyKey? = nil) throws -> WriteCondition? {
        try lazyExtras.load()?.withLock { $0.conditions[Claim(tier: ObjectIdentifier(tier), key: key)] }?.get()
    }

    /// Of several, always the same, so that a download finds what the last one left.
    final var downloadSite: DownloadSite? {
        let sites = extras.withLock { $0.conditions.values.compactMap { try? $0.get().site } }
        return sites.min { $0.store.format.folder.path < $1.store.format.folder.path }
    }

    /// For its maker, before anyone else has it.
    @inline(__always)
    final func begin(tracking keys: some Sequence<AnyKey>, in layer: AnyLayer) {
        seeksHome = true
        for key in keys { layer.track(key, self) }
        seeksHome = false
    }

    /// Returns whether the detector will take itself out of `table` when it ends.
    final func settle(in table: ChangeDetectors, under key: AnyKey) -> Bool {
        guard seeksHome, home == nil else { return false }
        home = (table, key)
        return true
    }

    /// Runs `cleanUp` when the detector ends, or now if it has.
    package final func onEnd(_ cleanUp: @escaping @Sendable () -> Void) {
        extras.withLock { $0.cleanUps.append(cleanUp) }
        // Of this and `end`, whichever sets its mark second sees the other's.
        if mark(.hasCleanUps) & Mark.ended.rawValue != 0 { runCleanUps() }
    }

    /// Takes the detector out of every tier.
    package final func end() {
        let earlier = mark(.ended)
        guard earlier & Mark.ended.rawValue == 0 else { return }
        if let (table, key) = home { table.remove(self, forKey: key) }
        if earlier & Mark.hasCleanUps.rawValue != 0 { runCleanUps() }
    }

    private var extras: Locked<Extras> { lazyExtras.load() ?? lazyExtras.storeIfNil(Locked(Extras())) }

    private func has(_ mark: Mark) -> Bool { marks.load(ordering: .sequentiallyConsistent) & mark.rawValue != 0 }

    /// Returns the marks that it had before.
    @discardableResult
    private func mark(_ mark: Mark) -> UInt8 {
        marks.bitwiseOr(mark.rawValue, ordering: .sequentiallyConsistent).oldValue
    }

    private func runCleanUps() {
        for cleanUp in extras.withLock({ exchange(&$0.cleanUps, with: []) }) { cleanUp() }
    }
}
