/// How a value is laid out as the keys and entries of a storage.
struct FocusSlots<Whole: Sendable, Key: Hashable & Sendable, Value: Sendable>: Sendable {
    /// Whether there is one key, which stands for the whole value and so always has one to show.
    let isWhole: Bool
    let keys: @Sendable (Whole) -> [Key]
    let entry: @Sendable (Shown<Whole>, Key) -> Entry<Value>?
    let edit: @Sendable (Whole, [Mutation<Key, Value>]) -> Edit<Whole>
}

extension Focus {
    /// The storage whose one key has this value. A default, and nil, are made up.
    package func singleKeyStorage(named name: String) -> Storage<SingleKey, Value> {
        let slots = FocusSlots<Value, SingleKey, Value>(
            isWhole: true, keys: { _ in [SingleKey()] },
            entry: { shown, _ in
                var entry = Entry(shown.value)
                if !shown.isStored || isNil(shown.value) { entry.provenance = .defaulted }
                return entry
            },
            edit: { _, mutations in
                guard let entry = mutations.last?.entry else { return .remove }
                return .set(entry.value)
            })
        return Storage(boxing: FocusLayer(self, slots, name: name))
    }

    /// The storage that has the keys and values of this dictionary.
    package func keyedStorage<Key: Hashable & Sendable, Member: Sendable>(named name: String) -> Storage<Key, Member>
    where Value == [Key: Member] {
        let slots = FocusSlots<Value, Key, Member>(
            isWhole: false, keys: { Array($0.keys) },
            entry: { shown, key in shown.value[key].map { Entry($0) } },
            edit: { members, mutations in
                guard mutations.contains(where: { $0.entry != nil || members[$0.key] != nil }) else { return .keep }
                return .set(mutations.reduce(into: members) { $0[$1.key] = $1.entry.map(\.value) })
            })
        return Storage(boxing: FocusLayer(self, slots, name: name))
    }
}
