import Foundation

/// How far a value that a remote gives may be from the one that it was given.
enum Rounding {
    /// A date has been cut to the second, the millisecond or the microsecond. No other writer's edit looks like that.
    case slight
    /// A date has been cut to the minute or the day, or a fraction to fewer digits. An edit can look like that, so this
    /// only holds for a value that is read straight after it was written.
    case coarse

    /// A `Double` holds the dates of this century to a quarter of a microsecond.
    private static let dateNoise: TimeInterval = 1e-6

    func allows(_ found: JSONValue?, for given: JSONValue?) -> Bool {
        if let found = found?.markedDate, let given = given?.markedDate { return allows(date: found, for: given) }
        switch (found, given) {
        case (.number(let found)?, .number(let given)?):
            return found == given || (self == .coarse && Self.isRounding(found, of: given))
        case (.array(let found)?, .array(let given)?):
            return found.elementsEqual(given) { allows($0, for: $1) }
        case (.dictionary(let found)?, .dictionary(let given)?):
            return found.count == given.count && found.allSatisfy { allows($1, for: given[$0]) }
        default:
            return found == given
        }
    }

    private func allows(date found: TimeInterval, for given: TimeInterval) -> Bool {
        let loss = given - found
        func isCut(to unit: TimeInterval) -> Bool {
            func isWhole(_ date: TimeInterval) -> Bool { abs(date.remainder(dividingBy: unit)) < Self.dateNoise }
            return isWhole(found) && !isWhole(given) && abs(loss) < unit
        }
        if abs(loss) <= Self.dateNoise || isCut(to: 0.001) || isCut(to: 1) { return true }
        guard self == .coarse else { return false }
        // In every zone a day starts on a quarter of an hour, and lasts up to 25 hours.
        let isStartOfDay = found.remainder(dividingBy: 15 * 60) == 0 && (0..<25 * 3_600).contains(loss)
        // A formatter that truncates can be a whole millisecond out.
        return isStartOfDay || isCut(to: 60) || abs(loss) < 0.002
    }

    private static func isRounding(_ found: ExactNumber, of given: ExactNumber) -> Bool {
        let isShorter = found.decimalPlaces < given.decimalPlaces
        return (isShorter && abs(found.double - given.double) < pow(10, -Double(found.decimalPlaces)))
            || (given.decimalPlaces > 0 && found == ExactNumber(Double(Float(given.double))))
    }
}

extension ExactNumber {
    var decimalPlaces: Int64 { spelling.flatMap(DecimalDigits.init)?.decimalPlaces ?? 0 }
}
