/// How a layer's keys relate to those of the layer beneath.
package struct KeyMapping<Key: Hashable & Sendable, BaseKey: Hashable & Sendable>: Sendable {
    package let name: String
    package let toBase: @Sendable (Key) -> BaseKey
    /// Gives nil for a key that is not this layer's. Missing from a one-way mapping.
    package let fromBase: (@Sendable (BaseKey) -> Key?)?
    /// Set when the mapping only puts this in front of string keys, which a backend can search for by itself.
    package var prefix: String?

    /// A stored key is only this layer's if it maps back to itself: `01` is not the integer 1.
    package init(
        name: String = "mapKeys(to: \(Key.self))", _ toBase: @escaping @Sendable (Key) -> BaseKey,
        inverse: (@Sendable (BaseKey) -> Key?)? = nil
    ) {
        (self.name, self.toBase) = (name, toBase)
        fromBase = inverse.map { inverse in { @Sendable key in inverse(key).flatMap { toBase($0) == key ? $0 : nil } } }
    }

    /// The same mapping between boxed keys.
    init<Own, Base>(boxing typed: KeyMapping<Own, Base>) where Key == AnyKey, BaseKey == AnyKey {
        (name, prefix) = (typed.name, typed.prefix)
        toBase = { AnyKey(typed.toBase($0.as())) }
        fromBase = typed.fromBase.map { fromBase in { @Sendable in fromBase($0.as()).map(AnyKey.init) } }
    }

    /// The base's keys that stand for the selected ones, or nil if they cannot be told from their siblings.
    func toBase(_ selection: Selection<Key>) -> Selection<BaseKey>? {
        guard let fromBase else { return nil }
        let includes: @Sendable (BaseKey) -> Bool = { fromBase($0).map(selection.includes) ?? false }
        guard let prefix else { return Selection(KeyQuery(tag: selection.query.tag), filter: includes) }
        let query =
            selection.query.range.map { KeyQuery($0.behind(prefix)) }
            ?? KeyQuery(prefix: prefix + (selection.query.prefix ?? ""), tag: selection.query.tag)
        return Selection(query, filter: selection.filter == nil ? nil : includes)
    }
}
