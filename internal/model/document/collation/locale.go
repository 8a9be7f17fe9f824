package collation

import (
	"slices"
	"strings"

	"golang.org/x/text/language"

	"github.com/steledb/stele/internal/model/document/errcode"
)

// locales lists the locales that MongoDB accepts.
var locales = strings.Fields(`af am ar as az be bg bn bo bs bs_Cyrl ca chr cs cy da de de_AT dsb dz ee el
	en en_US en_US_POSIX eo es et fa fa_AF fi fil fo fr fr_CA ga gl gu ha haw he hi hr hsb hu hy id ig is it
	ja ka kk kl km kn ko kok ky lb lkt ln lo lt lv mk ml mn mr ms mt my nb ne nl nn om or pa pl ps pt ro ru
	se si sk sl smn sq sr sr_Latn sv sw ta te th to tr ug uk ur vi wae yi yo zh zh_Hant zu`)

// normalizing lists the locales whose default is to normalize.
var normalizing = strings.Fields("as bn el fa fa_AF gu he hi ig km kn kok mr my or pa ps si ta te th vi yi yo")

// untailored lists the locales that have an alphabet order of their own which x/text lacks.
var untailored = strings.Fields("dsb gl hsb ky lkt smn ug")

// tags holds the language tags that are not simply the locale's name. It lists every variant.
var tags = map[string]string{
	"en_US_POSIX":               "en-US-u-va-posix",
	"de@collation=phonebook":    "de-u-co-phonebk",
	"de_AT@collation=phonebook": "de-u-co-phonebk",
	"fi@collation=traditional":  "fi-u-co-standard",
	"ln@collation=phonetic":     "ln-u-co-phonetic",
	"sv@collation=standard":     "sv-u-co-standard",
	"zh@collation=pinyin":       "zh",
	"zh@collation=stroke":       "zh-u-co-stroke",
	"zh_Hant@collation=pinyin":  "zh-Hant-u-co-pinyin",
	"zh_Hant@collation=stroke":  "zh-Hant",
}

// otherVariants lists the variants that MongoDB has for some locale, and x/text for none.
var otherVariants = strings.Fields("big5han compat dictionary eor gb2312han search searchjl traditional unihan zhuyin")

func localeDefaults(name string) (options, error) {
	base, variant, hasVariant := strings.Cut(name, "@collation=")
	known := slices.Contains(locales, base)
	switch {
	case known && tags[name] == "" && slices.Contains(otherVariants, variant), slices.Contains(untailored, name):
		return options{}, errcode.Unsupported("the collation locale " + name)
	case !known, hasVariant && tags[name] == "":
		return options{}, errcode.New(errcode.BadValue, "Field 'locale' is invalid: there is no locale %q", name)
	}
	o := options{
		locale:        strings.Clone(name),
		strength:      letterCase,
		caseFirst:     "off",
		alternate:     "non-ignorable",
		maxVariable:   "punct",
		normalization: slices.Contains(normalizing, base),
		backwards:     base == "fr_CA",
	}
	switch base {
	case "da", "mt":
		o.caseFirst = "upper"
	case "th":
		o.alternate = "shifted"
	}
	return o, nil
}

func languageTag(locale string) language.Tag {
	if tag, ok := tags[locale]; ok {
		return language.Raw.Make(tag)
	}
	return language.Raw.Make(strings.ReplaceAll(locale, "_", "-"))
}
