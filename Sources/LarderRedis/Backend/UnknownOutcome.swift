/// A write may or may not have been applied, because no answer came.
struct UnknownOutcome: Error, CustomStringConvertible {
    let cause: any Error

    var description: String {
        "\(cause) The write may or may not have been applied, and was not sent again. Read the key to find out."
    }
}
