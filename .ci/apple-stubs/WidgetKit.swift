public class WidgetCenter {
    public static let shared: WidgetCenter = WidgetCenter()

    public func reloadTimelines(ofKind kind: String) {}
}
