import Larder

extension EntityKey: CustomStringConvertible {
    var description: String { "\(type) \(StorageError.quote(id))" }
}

extension StorageError {
    static func entities(_ code: Code, key: EntityKey? = nil, _ message: String) -> StorageError {
        StorageError(code, layer: EntityStore.name, key: key.map { "\($0.id)" }, message: message)
    }

    static func absent(_ key: EntityKey) -> StorageError {
        entities(.notFound, key: key, "there is no \(key) to update. Store it first, and keep its handle.")
    }

    static func wrongID(for key: EntityKey) -> StorageError {
        entities(
            .invalidArgument, key: key,
            "the value for \(key) has another id. Nothing was written. Store an entity under its own id.")
    }

    static var negativeLimit: StorageError {
        entities(.invalidArgument, "a query cannot load a negative number of entities.")
    }

    static func indexOfOtherType(_ index: AnyEntityIndex) -> StorageError {
        entities(
            .invalidArgument,
            """
            the stored index \(quote(index.name)) is not one of \(index.entityType). \
            Raise its version to replace it, or choose another name.
            """)
    }

    static func newerIndex(_ index: AnyEntityIndex) -> StorageError {
        entities(
            .undecodable,
            """
            the stored index \(quote(index.name)) is newer than version \(index.version), which this program has. \
            It is unchanged. Update the program.
            """)
    }

    static func emptyingInCycle(_ key: EntityKey) -> StorageError {
        entities(
            .invalidArgument, key: key,
            """
            the write would empty \(key), and that copy may have been cut where a cycle leads back. \
            Nothing was written. Update that entity itself, to change its fields or to empty it.
            """)
    }

    static func editOfCut(_ key: EntityKey) -> StorageError {
        entities(
            .invalidArgument, key: key,
            """
            the update changes \(key) where a cycle leads back to it, and that copy is not complete. \
            Nothing was written. Update that entity itself.
            """)
    }
}
