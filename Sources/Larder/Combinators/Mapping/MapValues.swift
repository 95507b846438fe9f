extension StorageProtocol {
    /// Shows the values as another type.
    ///
    ///     let counts = strings.mapValues(to: Int.self, transformIn: { try Int($0, format: .number) }, transformOut: { "\($0)" })
    ///
    /// The transforms never run on the main actor, so `peek` does not see through them.
    ///
    /// - Parameters:
    ///   - type: The new type of the values.
    ///   - transformIn: Makes a new value from a stored one. What it throws becomes `.undecodable`.
    ///   - transformOut: Makes a stored value from a new one. What it throws becomes `.unencodable`.
    public func mapValues<NewValue: Sendable>(
        to type: NewValue.Type = NewValue.self,
        transformIn: @escaping @Sendable (Value) throws -> NewValue,
        transformOut: @escaping @Sendable (NewValue) throws -> Value
    ) -> Storage<Key, NewValue> {
        Storage(
            MapValuesLayer(
                asStorage().stack, name: "mapValues(to: \(type))", decode: { value, _ in try transformIn(value) },
                encode: { value, _ in try transformOut(value) }))
    }
}

extension ReadOnlyStorageProtocol {
    /// Shows the values as another type. What `transform` throws becomes `.undecodable`.
    public func mapValues<NewValue: Sendable>(
        to type: NewValue.Type = NewValue.self, _ transform: @escaping @Sendable (Value) throws -> NewValue
    ) -> ReadOnlyStorage<Key, NewValue> {
        ReadOnlyStorage(
            MapValuesLayer(
                asReadOnlyStorage().stack, name: "mapValues(to: \(type))", decode: { value, _ in try transform(value) },
                encode: nil)
        )
    }
}

extension WriteOnlyStorageProtocol {
    /// Takes values of another type. What `transform` throws becomes `.unencodable`.
    @_disfavoredOverload
    public func mapValues<NewValue: Sendable>(
        to type: NewValue.Type = NewValue.self, _ transform: @escaping @Sendable (NewValue) throws -> Value
    ) -> WriteOnlyStorage<Key, NewValue> {
        WriteOnlyStorage(
            MapValuesLayer(
                asWriteOnlyStorage().stack, name: "mapValues(to: \(type))", decode: nil,
                encode: { value, _ in try transform(value) })
        )
    }
}
