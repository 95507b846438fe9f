import Foundation
import Synchronization

/// What a look at the front gave for one key.
enum Look: Sendable {
    case found(AnyEntry?)
    /// The front was not read, or could not be. Whatever it holds is to be replaced.
    case skipped
    /// The front is away. The key is loaded, and nothing is kept.
    case bypassed
    /// The front's failure is the reader's.
    case failed(any Error)
}

/// One key on its way through a ``ReadThrough``, and the detector of its changes meanwhile.
///
/// It is *tracked* from its creation, and then *looked* for in the front. If that does not answer it, it is *loaded*,
/// and the front is *filled*.
///
/// Unchecked: one task at a time uses its variables: its reader, until that hands it to the load that it leads.
/// It is as visible as its superclass, since the compiler otherwise makes initializers that call themselves.
package final class Miss: ChangeDetector, @unchecked Sendable {
    private enum Sight { case unread, bypassed, nothing, madeUp, copy }

    let key: AnyKey
    @exclusivity(unchecked) private var sight = Sight.unread
    /// What the front showed.
    @exclusivity(unchecked) private var shown: AnyEntry?
    /// Whether it still has to be loaded.
    @exclusivity(unchecked) private(set) var isOpen = true
    /// What the reader is to get: the front's entry or the loaded one, and once that has landed, the copy.
    @exclusivity(unchecked) var entry: AnyEntry?
    /// The loaded entry, once `entry` is a copy that differs from it.
    @exclusivity(unchecked) private(set) var original: AnyEntry?
    @exclusivity(unchecked) private(set) var failure: (any Error)?
    /// False if the front already shows what was loaded, or is not to have it.
    @exclusivity(unchecked) var needsFill = false
    /// False if what was loaded was stale or expired on arrival.
    @exclusivity(unchecked) private(set) var isLasting = true
    /// Settled when it boards, and only read from then on.
    @exclusivity(unchecked) var place = SharedLoads.Place.leading
    /// Whether its load has answered. Followers ask that as they board, on their own threads.
    let isLoaded = Atomic(false)
    /// Whether it boarded a flight whose load had answered already.
    @exclusivity(unchecked) var isLate = false
    /// When it boarded, if it is late. This is set afterwards, since a user's clock must not be read under the lock.
    @exclusivity(unchecked) var boardingTime: TimeInterval?
    /// When the loaded entry expires, if it is alive and must still be so once it is kept.
    @exclusivity(unchecked) private var deadline: TimeInterval?
    /// Whether its look is older than its tracking.
    @exclusivity(unchecked) private var wasUntracked = false

    package init(_ key: AnyKey, for work: Work = .load) {
        self.key = key
        super.init(for: work)
    }

    /// Tracking comes before the look, so that no change can slip in between the miss and the load.
    convenience init(_ key: AnyKey, for work: Work, in front: AnyLayer) {
        self.init(key, for: work)
        begin(tracking: CollectionOfOne(key), in: front)
    }

    /// Ends this miss, and gives a new one. The front may have changed in between, so it will be asked again.
    func trackedAgain(in front: AnyLayer) -> Miss {
        end()
        let miss = Miss(key, for: work, in: front)
        (miss.sight, miss.shown, miss.wasUntracked) = (sight, shown, true)
        return miss
    }

    func settle(_ reading: Reading<AnyValue>) { (entry, failure, isOpen) = (reading.entry, reading.failure, false) }

    /// Once its flight has landed: whether that was its own, and went well.
    var isWellLoaded: Bool { if case .leading = place { failure == nil } else { false } }

    var reading: Reading<AnyValue> { if let failure { .failure(failure) } else { .success(entry) } }

    // MARK: Looking

    /// What the front showed, unless that is made up.
    var copy: AnyEntry? { hasCopy ? shown : nil }

    var hasCopy: Bool { sight == .copy }

    /// If not, nobody knows whether the front has a copy.
    var hasReadFront: Bool { sight != .unread && sight != .bypassed }

    /// Whether the front may show something else by now, or a copy that was found without its value is needed whole.
    func needsSecondLook(forValue: Bool) -> Bool { sawFill || wasUntracked ? hasReadFront : forValue && hasCopy }

    var isBypassing: Bool { sight == .bypassed }

    /// Settles the reading if no load is needed. A default stands for a miss, which the tier behind may yet answer.
    func looked(_ look: Look, _ request: Request, in front: LayerInfo) {
        switch look {
        case .skipped: sight = .unread
        case .bypassed: sight = .bypassed
        case .failed(let error): (sight, failure, isOpen) = (.unread, error, false)
        case .found(nil): sight = .nothing
        case .found(let entry?):
            (sight, shown) = (entry.isMadeUp ? .madeUp : .copy, entry)
            if case .defaulted = entry.provenance { return }
            if entry.isFromOrigin || !request.staleness.wantsRefresh(of: entry.metadata, at: front.now) {
                (self.entry, isOpen) = (entry, false)
            }
        }
    }

    /// The copy, unless it has been stale for longer than its `window`. Without one it must be fresh.
    func copy(staleWithin window: (EntryMetadata) -> Duration?, in front: LayerInfo) -> AnyEntry? {
        guard let copy else { return nil }
        return copy.metadata.isFresh(at: front.now.adding(.zero - (window(copy.metadata) ?? .zero))) ? copy : nil
    }

    /// Whether the copy may stand in for a load that fails.
    func hasStandIn(for request: Request) -> Bool {
        copy.flatMap { request.staleness.windowOnError(for: $0.metadata) } != nil
    }

    // MARK: Loading

    func loaded(_ reading: Reading<AnyValue>, taggedBy tagger: Request.Tagger? = nil, in front: LayerInfo) {
        isOpen = false
        isLoaded.store(true, ordering: .relaxed)
        guard case .success(var found) = reading else {
            failure = reading.failure
            return
        }
        if let tagger, let value = found?.value { found?.metadata.tags.formUnion(tagger(key, value)) }
        // Where nothing was found, the fill is the removal of an old copy.
        needsFill = !isBypassing && found.map { !$0.isMadeUp } ?? (hasCopy || !hasReadFront)
        if let metadata = found?.metadata, metadata.hasDeadline || !metadata.isPlain {
            let now = front.now
            isLasting = metadata.isUsable(at: now)
            // An origin's answer is good once, whatever it says.
            if found?.isFromOrigin == false, let expiry = metadata.expiresAt, now < expiry {
                deadline = expiry.timeIntervalSinceReferenceDate
            }
        }
        entry = found
    }

    /// Whether the front may have held an older copy when the load began.
    func replacesCopy(_ request: Request) -> Bool { hasCopy || request.bypassesCopies }

    var fill: AnyMutation {
        var copy = entry
        copy?.isFromOrigin = false
        return Mutation(key: key, entry: copy)
    }

    func filled(with copy: AnyEntry?) {
        guard copy?.notes.details !== entry?.notes.details || copy?.value.box !== entry?.value.box, var copy else {
            return
        }
        original = entry.take()
        copy.isFromOrigin = original?.isFromOrigin == true
        entry = copy
    }

    /// A copy can be seen, and can run out, before its flight lands. Whoever boards after that must not be given it.
    func hasRunOut(before follower: Miss) -> Bool {
        guard needsFill, isLasting, let time = follower.boardingTime else { return false }
        return entry?.metadata.isUsable(at: Date(timeIntervalSinceReferenceDate: time)) == false
    }

    /// The entry, marked so that its reader reads again.
    var lateEntry: AnyEntry? {
        var entry = entry
        entry?.notes.expiredDuringFill = true
        return entry
    }

    /// Ends a load. When nothing was found, a default from the front stands.
    func finish(in front: LayerInfo) {
        if let deadline, deadline <= front.now.timeIntervalSinceReferenceDate { entry?.notes.expiredDuringFill = true }
        if sight == .madeUp, entry == nil { entry = shown }
    }
}
