extension StorageError {
    /// Whether a write was sent and got no answer, so that it may or may not have been applied.
    ///
    ///     } catch let error as StorageError where error.isOutcomeUnknown {
    ///         // Read the key to find out.
    ///     }
    ///
    /// Redis, REST and `timingOut(after:)` report this. False does not prove that nothing was written: a batch can
    /// fail part-way, and an earlier try of `retrying` can have landed.
    public var isOutcomeUnknown: Bool {
        underlyingError is UnknownOutcome || (underlyingError as? StorageError)?.isOutcomeUnknown == true
    }

    /// The same error, for a write that got no answer.
    package var withUnknownOutcome: StorageError {
        StorageError(code, layer: layer, key: key, message: message, underlyingError: UnknownOutcome(cause: self))
    }
}

/// Why a write got no answer. As an underlying error, it sets ``StorageError/isOutcomeUnknown``.
package struct UnknownOutcome: Error, CustomStringConvertible {
    private let cause: any Error

    package init(cause: any Error) { self.cause = cause }

    package var description: String {
        "\(cause) The write may or may not have been applied, and was not sent again. Read the key to find out."
    }
}
