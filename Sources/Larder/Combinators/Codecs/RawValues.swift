extension StorageProtocol {
    /// Shows the values as a type that they are the raw values of. One that it lacks is `.undecodable`.
    ///
    ///     let themes = disk.mapString().mapValues(to: Theme.self)
    public func mapValues<NewValue: RawRepresentable & Sendable>(to type: NewValue.Type) -> Storage<Key, NewValue>
    where NewValue.RawValue == Value {
        mapValues(with: .rawValue)
    }
}

extension ReadOnlyStorageProtocol {
    /// Shows the values as a type that they are the raw values of. One that it lacks is `.undecodable`.
    public func mapValues<NewValue: RawRepresentable & Sendable>(
        to type: NewValue.Type
    ) -> ReadOnlyStorage<Key, NewValue> where NewValue.RawValue == Value {
        mapReadValues(with: .rawValue)
    }
}

extension WriteOnlyStorageProtocol {
    /// Takes values of a type whose raw values this storage holds.
    public func mapValues<NewValue: RawRepresentable & Sendable>(
        to type: NewValue.Type
    ) -> WriteOnlyStorage<Key, NewValue> where NewValue.RawValue == Value {
        mapWrittenValues(with: .rawValue)
    }
}

extension Codec where Value: RawRepresentable, Value.RawValue == Stored {
    fileprivate static var rawValue: Self {
        Codec("mapValues(to: \(Value.self))", isCheap: true) { raw, _ in
            guard let value = Value(rawValue: raw) else { throw MalformedBytes("it is not one of the raw values") }
            return value
        } encode: { value, _ in
            value.rawValue
        }
    }
}
