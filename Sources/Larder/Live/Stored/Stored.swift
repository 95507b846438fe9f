#if canImport(SwiftUI)
import SwiftUI
#endif

/// A property whose value lives in a storage.
///
///     @Stored("theme", in: themes) var theme = Theme.light
///
/// It works in a view, in plain main-actor code, and in an `@Observable` model if it is marked `@ObservationIgnored`.
/// An assignment shows at once and is saved in the background, and changes to the storage show by themselves.
///
/// The initial value is a default: it shows while there is no other, and is never written. The first use starts the
/// load, and has the stored value at once if the storage can `peek`. `$theme` has the state of the load and the saves.
///
/// - Important: Once the default has been read in place of a value that is still loading, an assignment may have been
///   made from it, as in `launches += 1`. So it is saved only if no value is stored, and otherwise fails with
///   `.conflict`. To change a value whether or not it has loaded, use ``update(_:)``.
@MainActor @propertyWrapper
public struct Stored<Value: Sendable> {
    let slot: StoredSlot<Value>

    #if canImport(SwiftUI)
    /// SwiftUI gives each remake of a view the first one's. Outside a view it is never touched.
    /// Not `@State`, which from Xcode 27 on is a macro with another expansion.
    var lineage = State(wrappedValue: StoredSlot<Value>.Lineage())
    #endif

    /// Keeps the property under `key`.
    public init<Key>(wrappedValue: Value, _ key: Key, in storage: some StorageProtocol<Key, Value>) {
        let storage = storage.asStorage()
        slot = StoredSlot(default: wrappedValue, key: key, in: storage.erased, removesNil: false) {
            ObservedValue(storage, forKey: key)
        }
    }

    /// Keeps the property in a single-key storage, such as a lens.
    public init(wrappedValue: Value, in storage: some StorageProtocol<SingleKey, Value>) {
        self.init(wrappedValue: wrappedValue, SingleKey(), in: storage)
    }

    /// Keeps an optional property under `key`. It is nil while there is no value, and assigning nil removes the value.
    ///
    ///     @Stored("draft", in: notes) var draft: String?
    public init<Key, Wrapped>(_ key: Key, in storage: some StorageProtocol<Key, Wrapped>) where Value == Wrapped? {
        let storage = storage.asStorage()
        slot = StoredSlot(default: nil, key: key, in: storage.erased, removesNil: true) {
            let codec = Codec<Key, Wrapped, Wrapped?>("optional", isCheap: true) { value, _ in
                value
            } encode: { value, _ in
                guard let value else {
                    throw CodecFailure(.unencodable, "became nil in an update. Assign nil instead.")
                }
                return value
            }
            return ObservedValue(storage.mapValues(with: codec), forKey: key)
        }
    }

    /// The stored value with the pending edits applied, or else the default.
    public var wrappedValue: Value {
        get { slot.value }
        nonmutating set { slot.value = newValue }
    }

    /// The wrapper itself, as `$theme`.
    public var projectedValue: Self { self }

    /// Whether the value is still unknown, or ``reload()`` is under way.
    public var isLoading: Bool { slot.observed.isLoading }

    /// Why a save failed, until the next edit or reload. Otherwise, why the last read failed, if it did.
    public var error: (any Error)? { slot.observed.error }

    /// Changes the value atomically, on top of what is stored when its turn comes, or else of the default.
    ///
    /// - Important: `change` runs more than once, so give it no other effect.
    public func update(_ change: @escaping @Sendable (inout Value) throws -> Void) {
        slot.observed.update(default: .some(slot.fallback), change)
    }

    /// One part of the value: `$settings[\.isMuted] = true`.
    ///
    /// Assigning is an ``update(_:)`` of that part alone. `settings.isMuted = true` saves the whole value as it was
    /// showing, and so can undo what another process has just stored in another part.
    public subscript<Part: Sendable>(keyPath: WritableKeyPath<Value, Part> & Sendable) -> Part {
        get { slot.value[keyPath: keyPath] }
        nonmutating set { update { $0[keyPath: keyPath] = newValue } }
    }

    /// Removes the stored value, even one that cannot be read, so that the default shows again.
    public func remove() { slot.observed.remove() }

    /// Waits until the edits made so far are saved or rolled back. ``error`` then tells whether one failed.
    public func flush() async { await slot.observed.flush() }

    /// Reads the storage again, as ``ObservedValue/reload()`` does, and returns when the property has the result.
    public func reload() async { await slot.observed.reload() }
}
